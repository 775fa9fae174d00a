"""``python -m lfda``."""

import sys

from lfda.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
