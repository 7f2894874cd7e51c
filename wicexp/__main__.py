"""`python -m wicexp`, which is the same as the command `wicexp`."""

from wicexp.cli.main import main

if __name__ == "__main__":
    main()
