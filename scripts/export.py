"""The same as `metarl-l2f export`. Add --help for its keys."""

import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
