"""The same as `wicexp train`."""

import sys

from wicexp.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
