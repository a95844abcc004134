"""The same as `metarl-l2f extract-features`. Add --help for its keys."""

import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["extract-features", *sys.argv[1:]]))
