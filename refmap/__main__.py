"""``python -m refmap``."""

from refmap.cli import main

if __name__ == "__main__":
    main()
