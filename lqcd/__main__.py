"""`python -m lqcd` is the `lqcd` command."""

import sys

from lqcd._cli import main

sys.exit(main())
