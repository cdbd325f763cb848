"""`python -m stmtprof`."""

import sys

from stmtprof.cli.main import main

sys.exit(main())
