"""The same as `wicexp sweep`."""

import sys

from wicexp.commands.main import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
