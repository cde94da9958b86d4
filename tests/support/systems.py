"""Ways to start vbisect as on a system that lacks some means of confining a run."""

import sys

import pytest

WITHOUT_PRIVILEGES = ("unshare", "--user", "--map-user=1234", "--map-group=1234")
NO_OVERLAY = "import vbisect.execution.runs.isolation as isolation; isolation.Isolation._can_mount = lambda *_: False"
NOTHING = f"{NO_OVERLAY}; isolation.refusing_writes = lambda _: None"


def patched(code):
    """Return the command that starts vbisect after running some code."""
    return sys.executable, "-c", f"{code}; from vbisect.cli.main import main; raise SystemExit(main())"


SYSTEMS = {
    "overlay": (sys.executable, "-m", "vbisect"),
    "user namespace": (*WITHOUT_PRIVILEGES, sys.executable, "-m", "vbisect"),
    "landlock": patched(NO_OVERLAY),
    "nothing": patched(NOTHING),
}
OVERLAYS = ["overlay", "user namespace"]
CONFINING = [*OVERLAYS, "landlock"]


def on(names):
    """Return the mark that runs a test on each of these systems."""
    return pytest.mark.parametrize("system", [SYSTEMS[name] for name in names], ids=names)
