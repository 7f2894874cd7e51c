"""The same as `wicexp evaluate`."""

import sys

from wicexp.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
