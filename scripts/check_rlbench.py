"""The same as `metarl-l2f check-rlbench`."""

import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["check-rlbench", *sys.argv[1:]]))
