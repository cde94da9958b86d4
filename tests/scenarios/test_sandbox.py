"""Each guard is tried on files and a server of the test's own."""

import os

import pytest

from tests.support.project import PYTHON, require_python
from tests.support.repository import Repository
from tests.support.sandbox import BACKENDS, require_backend

CONFINED = """
import os, socket
def fails(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
assert fails(open, {secret!r}) and fails(open, "../secret") and "MINE" not in os.environ
assert os.environ["GIVEN"] and not os.listdir(os.path.expanduser("~"))
assert fails(socket.create_connection, ("127.0.0.1", {port}))
"""
NO_NAMESPACES = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
NO_WALLS = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


def replace_bubblewrap(project, script):
    """Put a script in bubblewrap's place."""
    program = project.write("../bin/bwrap", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    project.variables["PATH"] = f"{program.parent}{os.pathsep}{project.variables['PATH']}"


@pytest.fixture(params=BACKENDS)
def backend(request, project):
    """Return the name of the backend that vbisect is left to use."""
    require_backend(request.param)
    if request.param == "Landlock":
        replace_bubblewrap(project, NO_NAMESPACES)
    return request.param


@pytest.fixture
def confined(index, project, backend):
    """Code that fails anywhere but in the sandbox."""
    project.variables["MINE"] = "1"
    return CONFINED.format(secret=str(project.write("../secret", "")), port=index._server.server_port)


SANDBOX = ("--sandbox", "--env", "GIVEN=1")


def test_a_run_has_its_copy_and_nothing_else(index, project, confined):
    index.series("lib", ".A")
    project.write("data", "mine")
    project.set_up(repro=confined + "\n".join([
        "assert open('data').read() == 'mine'; open('data', 'w')",
        "import lib; assert fails(open, lib.__file__, 'a')",
    ]))  # fmt: skip

    assert project.run(*SANDBOX).signatures == ["ValueError: the bug"]
    assert (project.run(*SANDBOX).runs, project.run("--env", "GIVEN=1").picture) == (2, "FF")
    assert project.vbisect("shell", "matrix.toml", "lib==1.0", *SANDBOX, "--", "python", "-c", confined).code == 0


@pytest.mark.lengthy
def test_crashes_and_hangs_read_the_same(index, project, confined):
    index.series("lib", "S")
    index.publish("lib", "2.0", "import time; time.sleep(600)")
    project.set_up(settings="timeout = 3")

    def read(result):
        details = [cell["detail"] for cell in result.report["cells"]]
        return result.picture, result.signatures, details[0]["stack"], details[0].get("native_frames")

    assert read(project.run("--sandbox")) == read(project.run())


@pytest.mark.parametrize("python", [PYTHON, "3.7"])
@pytest.mark.lengthy
def test_a_source_build_is_confined_and_still_gets_its_tools(index, project, confined, python, tmp_path):
    require_python(python, tmp_path)
    index.publish("tool", "1.0", requires=["part"])
    index.publish("part", "1.0")
    index.publish_source("lib", "1.0", before_build=confined + "import tool, part", build_requires=["tool"])
    project.set_up(python=repr(python))

    result = project.run(*SANDBOX, *(["--backend", "virtualenv"] if python == "3.7" else []))

    assert result.picture == ".", result.report["cells"]


def test_a_build_command_is_confined(project, confined):
    history = Repository(project.root / "history")
    for number in (0, 1):
        history.commit(f"step {number}", {"build.py": f"{confined}open('out', 'w').write('{number}')"})
    project.write("repro.py", "assert open('out').read() == '0'")
    commits = ("--repo", "../history", "--good", "HEAD~", "--bad", "HEAD", "--build-command", "python build.py")

    assert project.json("commits", *commits, *SANDBOX, "repro.py").picture == ".F"


def test_where_there_is_no_sandbox_nothing_runs(index, project):
    index.series("lib", ".")
    project.set_up(settings="sandbox = true")

    replace_bubblewrap(project, NO_WALLS)
    no_landlock = project.write("../modules/landlockpy.py", "def abi_version(): return 0")

    result = project.run(env={"PYTHONPATH": str(no_landlock.parent)})

    assert result.code == 4
    for words in ("read a file", "write a file", "mode", "TCP", "UDP", "Unix socket", "Linux 6.2", "--no-sandbox"):
        assert words in " ".join(result.stderr.split())
