import sys

from metarl_l2f.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
