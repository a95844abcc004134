"""The same as `metarl-l2f tune`. Add --help for its keys."""

import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tune", *sys.argv[1:]]))
