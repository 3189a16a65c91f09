"""`python -m duecall` is the `duecall` command."""

from duecall.cli import main

if __name__ == "__main__":
    main(prog_name="duecall")
