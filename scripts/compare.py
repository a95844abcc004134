"""The same as `metarl-l2f compare`. Add --help for its keys."""

import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))
