import sys

from marblegym.cli import main

if __name__ == "__main__":
    sys.exit(main())
