"""The same as `wicexp train`."""

import sys

from wicexp.commands.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
