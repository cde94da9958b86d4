"""Crash evidence, pytest as the repro, and `show` and `shell`."""

import importlib.metadata
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.index import SEGFAULT
from tests.support.project import PYTHON, missing


def test_a_crash_comes_with_its_python_and_native_stacks(index, project):
    if not shutil.which("gdb"):
        missing("gdb")
    index.publish("lib", "1.0", f"def go():\n    {SEGFAULT}")
    project.set_up(repro="import lib\nlib.go()")

    detail = project.run().report["cells"][0]["detail"]

    assert detail["stack"][-2:] == ["<site-packages>/lib.py:3 in go", "repro.py:2 in <module>"]
    assert any("string_at in _ctypes" in frame for frame in detail["native_frames"])
    assert "string_at" not in project.run().signatures[0]


def test_one_signal_at_two_lines_is_two_failures(index, project):
    index.publish("lib", "1.0", f"def load(): {SEGFAULT}\ndef save(): pass")
    index.publish("lib", "2.0", f"def load(): pass\ndef save(): {SEGFAULT}")
    project.set_up(repro="import lib\nlib.load()\nlib.save()")

    assert project.run().signatures == ["SIGSEGV at `lib.load()`", "SIGSEGV at `lib.save()`"]


def test_hidden_crashes(index, project):
    index.publish("lib", "1.0", "import os; os.write(2, b'\\nSegmentation fault: 11\\n'); os._exit(255)")
    index.publish("lib", "2.0", "import atexit, ctypes; atexit.register(ctypes.string_at, 0); print('ALL OK')")
    index.publish("lib", "3.0", f"import os\nif not os.fork(): {SEGFAULT}\nos.wait()")
    project.set_up()

    direct = project.run()
    in_shell = project.json("run", "matrix.toml", "--", "sh", "-c", "python -E repro.py 2>/dev/null; exit $?")

    assert (direct.picture, in_shell.picture) == ("SS.", "FS.")
    assert "child process crashed" in direct.report["warnings"][0]


def test_show_gives_a_command_that_reproduces_the_cell_without_vbisect(index, project):
    index.series("lib", ".A", requires=["dep"])
    index.series("dep", "...")
    project.set_up()

    shown = project.vbisect("show", "matrix.toml", "repro.py", "lib==2.0")

    assert shown.code == 0
    assert "ValueError: the bug" in shown.stdout and "dep==2.0" in shown.stdout and "repro.py:1" in shown.stdout
    (command,) = [line.split(None, 1)[1] for line in shown.stdout.splitlines() if line.startswith("Command")]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    variables = project.variables | {"PATH": path, "UV_CACHE_DIR": str(project.root / "uv")}
    again = subprocess.run(command, shell=True, cwd=project.folder, env=variables, capture_output=True, text=True)
    assert "ValueError: the bug" in again.stderr
    assert "which version of lib" in project.vbisect("show", "matrix.toml", "repro.py").stderr


def test_a_shell_cannot_spoil_the_cache(index, project):
    index.series("lib", ".")
    project.set_up()
    vandal = "python -c \"import lib; open(lib.__file__, 'a').write('1 / 0')\"; python -c 'import lib'; exit 7"

    inside = project.start("shell", "matrix.toml", "lib==1.0", env={"SHELL": "/bin/sh"})
    _, errors = inside.communicate(vandal)

    assert inside.returncode == 7 and "ZeroDivisionError" in errors
    assert project.vbisect("shell", "matrix.toml", "lib==1.0", "--", "python", "repro.py").code == 0
    assert project.run().picture == "."


@pytest.fixture
def index_with_pytest(index):
    """Serves the pytest that runs these tests, dated long after everything else."""
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        found = importlib.metadata.distribution(name)
        files = {str(file): file.read_text() for file in found.files if file.suffix == ".py" and ".." not in file.parts}
        requires = [need for need in found.requires or () if ";" not in need]
        index.publish(name, found.version, files=files, requires=requires, day=300)
    return index


def test_pytest_as_the_repro(index_with_pytest, project):
    for number, code in enumerate(["a = b = 1", "a, b = 2, 1", "a, b = 1, 2", "import gone", "a = b = None"], 1):
        index_with_pytest.publish("lib", f"{number}.0", code)
    project.set_up()
    project.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    project.write("tests/test_lib.py", """
        import lib, pytest
        pytestmark = pytest.mark.skipif(lib.a is None, reason="not here")
        def test_a(one): assert lib.a == one
        def test_b(one): assert lib.b == one, "b is off"
    """)  # fmt: skip

    result = project.json("run", "matrix.toml", "--", "python", "-m", "pytest", "-q")

    assert result.picture == ".FFFs"
    assert [cell["signature"] for cell in result.report["cells"][1:4]] == [
        "test_a: AssertionError: assert 2 == 1",
        "test_b: AssertionError: b is off",
        "ModuleNotFoundError: No module named 'gone'",
    ]
    assert project.json("run", "matrix.toml", "-p", PYTHON, "--", "python", "-m", "pytest", "--nonsense").code == 2
