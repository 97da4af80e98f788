"""``python -m senonode``."""

from senonode.cli import main

if __name__ == "__main__":
    main()
