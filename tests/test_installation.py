"""Installed outside the checkout, `run` and `triage` work."""

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.project import PYTHON, ROOT, require_python
from tests.support.repository import Repository

pytestmark = pytest.mark.pypi

REPORT = """
With loader 2.0 this raises `ValueError: nothing to load`.

```python
import loader
loader.load()
```
"""


def call(*command, **env):
    subprocess.run(command, env=os.environ | env, check=True, capture_output=True)


@pytest.fixture
def source(tmp_path):
    """What a release is made from."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "bisect", folder / "bisect", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def check_main_job(index, project, program):
    index.series("lib", ".A")
    project.set_up()
    assert project.run("-o", "report.html", prefix=[program]).picture == ".F"
    assert "drawMap" in (project.folder / "report.html").read_text()

    for version, code in [("1.0", "def load(): pass"), ("2.0", "def load(): raise ValueError('nothing to load')")]:
        index.publish("loader", version, code)
    project.write("report.md", REPORT)
    confinement = "--sandbox" if shutil.which("bwrap") else "--no-sandbox"
    culprits = project.json("triage", "report.md", "-p", PYTHON, confinement, prefix=[program]).report["culprits"]
    assert [(each["name"], each["after"]) for each in culprits] == [("loader", "2.0")]


def test_the_action_installs_itself_whatever_python_the_job_has(index, project, source, tmp_path):
    shutil.copytree(ROOT / "scripts", source / "scripts")
    path = os.pathsep.join([os.path.dirname(find_uv_bin()), os.environ["PATH"]])
    outputs = tmp_path / "outputs"
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(outputs), "UV_PYTHON": "3.10", "PATH": path}

    call(source / "scripts/install-action", **variables)

    python = outputs.read_text().strip().removeprefix("python=")
    assert project.vbisect("--version", prefix=[python, "-I", "-m", "vbisect"]).stdout.startswith("vbisect ")


def test_the_wheel_with_pip(index, project, source, tmp_path):
    call(find_uv_bin(), "build", source)  # by way of the sdist
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/python", "-m", "pip", "install", "--no-compile", *source.glob("dist/*.whl"))

    check_main_job(index, project, tmp_path / "venv/bin/vbisect")


@pytest.mark.parametrize(
    ("form", "python", "resolution"), [("sdist", "3.12", "lowest-direct"), ("git", "3.13", "highest")]
)
@pytest.mark.lengthy
def test_uv_tool_install(index, project, source, tmp_path, form, python, resolution):
    """Once with the oldest uv, and the oldest of all else, that pyproject.toml allows."""
    interpreter = require_python(python, tmp_path)
    if form == "git":
        Repository(source).commit("release")
        target = f"git+{source.as_uri()}"
    else:
        call(find_uv_bin(), "build", "--sdist", source)
        (target,) = source.glob("dist/*.tar.gz")
    call(
        find_uv_bin(),
        "pip",
        "compile",
        source / "pyproject.toml",
        f"--resolution={resolution}",
        "-p",
        interpreter.path,
        "-o",
        tmp_path / "pins.txt",
    )
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    call(find_uv_bin(), "tool", "install", "--python", interpreter.path, "-c", tmp_path / "pins.txt", target, **folders)

    check_main_job(index, project, tmp_path / "bin/vbisect")
