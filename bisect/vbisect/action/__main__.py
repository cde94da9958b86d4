"""The two steps of the action: `run` has no token, and `publish` runs none of the project's code."""

import os
import sys

from vbisect.action.publishing import publish
from vbisect.action.running import run

if __name__ == "__main__":
    steps = {"run": run, "publish": publish}
    sys.exit(steps[sys.argv[1]](os.environ))
