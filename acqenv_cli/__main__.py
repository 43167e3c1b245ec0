"""``python -m acqenv_cli``."""

import sys

from acqenv_cli import main

sys.exit(main())
