"""What is not safe to start from two threads at once is started from the main one."""

import sys

# Ends the program if a worker thread is the first to fill in `sysconfig`.
WATCHED = """
import os, sys, sysconfig, threading
from vbisect.cli.main import main

real = sysconfig._init_posix
def watched(variables):
    if threading.current_thread() is not threading.main_thread():
        os._exit(99)
    real(variables)
sysconfig._init_posix, sysconfig._CONFIG_VARS, sysconfig._CONFIG_VARS_INITIALIZED = watched, None, False
sys.exit(main())
"""


def test_sysconfig_is_first_used_on_the_main_thread(index, project):
    index.series("lib", ".A")
    project.set_up()
    assert project.json("plan", "matrix.toml").code == 0  # so that describing the Python does not come first

    result = project.run("--default-index", index.url, prefix=(sys.executable, "-c", WATCHED))

    assert (result.code, result.picture) == (0, ".F")
