import sys

from heeded.cli import main

sys.exit(main())
