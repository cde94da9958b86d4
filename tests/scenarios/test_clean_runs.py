"""No run sees another's traces, and nothing but the matrix decides what is tested."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.project import finish, wait_until


@pytest.fixture(autouse=True)
def _one_library(index):
    index.series("lib", "..")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_what_a_run_creates_or_changes_reaches_nobody(project):
    project.write("model.onnx", "pristine")
    project.set_up(repro="""
        import os, tempfile
        for path in ("left.txt", os.path.join(tempfile.gettempdir(), "left.txt")):
            open(path, "x").close()
        assert open("model.onnx").read() == "pristine"
        open("model.onnx", "w").write("spoilt")
    """)  # fmt: skip

    assert project.run("--repeat", "2").picture == ".."
    assert sorted(os.listdir(project.folder)) == ["matrix.toml", "model.onnx", "repro.py"]
    assert (project.folder / "model.onnx").read_text() == "pristine"


def test_a_checkout_is_never_tested_in_place_of_its_releases(index, project):
    index.publish("py-thing", "1.0", files={"thing/__init__.py": ""})
    index.publish("spaced", "1.0", files={"space/part.py": ""})
    for shadow in ("lib.py", "thing/__init__.py", "space/part.py", "src/lib/__init__.py"):
        project.write(shadow, "raise SystemExit('the checkout')")
    project.set_up(
        "lib = '*'\npy-thing = '*'\nspaced = '*'",
        repro="import sys; sys.path.insert(0, 'src'); import lib, thing, space.part",
    )

    assert project.run().picture == ".."
    assert "rename it" in project.vbisect("run", "matrix.toml", "lib.py").stderr


def test_settings_of_the_shell_and_of_parent_folders_change_nothing(project):
    override = project.write("../override.txt", "lib==1.0")
    project.write("../pyproject.toml", """
        [tool.uv]
        override-dependencies = ["lib==1.0"]
        [tool.uv.pip]
        output-file = "precious.txt"
    """)  # fmt: skip
    project.write("../elsewhere/lib.py", "VERSION = 'fake'")
    project.set_up("lib = '2'", repro="import lib\nassert lib.VERSION == '2.0'\nassert False, 'from the cell'")
    shell = {"UV_OVERRIDE": str(override), "UV_EXCLUDE_NEWER": "2001-01-01"}

    result = project.run(env=shell | {"PYTHONPATH": str(project.root / "elsewhere")})

    assert result.signatures == ["AssertionError: from the cell"]
    assert "was taken off PYTHONPATH" in " ".join(result.report["warnings"])
    assert not list(project.root.rglob("precious.txt"))


def test_a_path_or_shebang_never_leads_to_another_python(project):
    project.set_up(repro="import helper")
    helper = project.write("helper.py", "import lib")
    project.write("tool", f"#!{sys.executable}\nimport lib").chmod(0o755)
    by_absolute_paths = ("run", "matrix.toml", "--", sys.executable, project.folder / "repro.py")

    assert project.json("run", "matrix.toml", "--", "./tool").picture == ".."
    assert project.json(*by_absolute_paths).picture == ".."
    helper.write_text("1 / 0")
    assert project.json(*by_absolute_paths).picture == "FF"


def test_a_command_of_another_environment_is_not_run_in_the_cells_place(project):
    tool = project.write("../bin/tool", f"#!{os.path.realpath(psutil.Process().exe())}\n")
    tool.chmod(0o755)
    project.set_up()

    result = project.json("run", "matrix.toml", "--", "tool", env={"PATH": f"{tool.parent}:{os.environ['PATH']}"})

    assert (result.picture, result.code) == ("ss", 3)


@pytest.mark.parametrize("ending", ["exit", "timeout", "kill -9"])
def test_no_process_outlives_its_run(project, ending):
    record = project.shared("daemon")
    project.set_up("lib = '1'", f"timeout = {3 if ending == 'timeout' else 600}", f"""
        import os, time
        if not os.fork():
            os.setsid()
            if os.fork():
                os._exit(0)
            open({str(record)!r}, "w").write(str(os.getpid()))
            os.execve("/bin/sleep", ["sleep", "600"], {{}})
        while not os.path.exists({str(record)!r}) or not os.path.getsize({str(record)!r}):
            time.sleep(0.01)
        time.sleep({0 if ending == "exit" else 600})
    """)  # fmt: skip
    process = project.start("run", "matrix.toml", "repro.py")
    wait_until(lambda: record.exists() and record.read_text())
    daemon = int(record.read_text())

    if ending == "kill -9":
        process.send_signal(signal.SIGKILL)
    finish(process)

    assert not is_running(daemon)


def test_endless_output_is_cut_to_head_and_tail(project):
    project.set_up("lib = '1'", "timeout = 2", "print('first')\nwhile True: print('again ' * 999)")

    output = project.run().report["cells"][0]["detail"]["output"]

    assert output.startswith("first") and "bytes left out" in output and len(output) < 70_000


def test_max_memory_ends_a_runaway_and_a_higher_limit_runs_it_again(project):
    project.set_up("lib = '1'", repro="import time; hoard = b'x' * 200_000_000; time.sleep(1)")

    assert project.run("--max-memory", "100M").signatures == ["stopped at the memory limit of 100 MB"]
    assert project.run("--max-memory", "1G").picture == "."
