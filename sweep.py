"""The same as `wicexp sweep`."""

import sys

from wicexp.cli.main import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
