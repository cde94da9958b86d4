"""`blame`, `bounds` and `verify` find out by themselves how a project is tested."""

import subprocess

from uv import find_uv_bin

from tests.support import wheels
from tests.support.index import date_of
from tests.support.project import PYTHON
from tests.support.repository import Repository

CASES = """
import unittest, lib
class Case(unittest.TestCase):
    def test_always_red(self): self.fail()
    def test_green(self): import helper
    def test_lib(self): self.assertLess(lib.VERSION, "3")
"""


def culprits(result):
    return [(culprit["name"], culprit["after"], culprit.get("tests")) for culprit in result.report["culprits"]]


def test_a_bare_blame_finds_the_command_its_dependencies_and_a_good_day(project, index):
    index.series("lib", "....")
    index.series("helper", ".")
    project.write("tests/test_a.py", CASES)
    project.write(".python-version", PYTHON)
    manifest = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['lib']\n"
    project.write("pyproject.toml", f"{manifest}[project.optional-dependencies]\nfast = ['helper']\n")
    subprocess.run([find_uv_bin(), "lock", "-P", "lib==1.0"], cwd=project.folder, env=project.variables, check=True)

    result = project.json("blame", "--write")

    assert culprits(result) == [("lib", "3.0", ["test_a::Case::test_lib"])]
    assert result.report["already_failing"] == ["test_a::Case::test_always_red"]
    assert "python -m unittest discover -s tests" in result.report["using"]
    assert "the extra `fast`" in result.report["using"] and "It passed with uv.lock" in result.report["using"]
    assert f"['lib<3.0']  # 3.0 ({date_of(30)}) breaks" in (project.folder / "pyproject.toml").read_text()
    subprocess.run([find_uv_bin(), "lock", "--check"], cwd=project.folder, env=project.variables, check=True)


def test_with_no_lock_it_goes_back_in_time_and_follows_the_settings(project, index):
    index.series("lib", "..AA")
    project.write("check.py", "import lib")
    project.write("requirements.txt", "lib\n")
    project.write("pyproject.toml", f"[tool.vbisect]\ncommand = 'python check.py'\npython = '{PYTHON}'\n")
    index.publish("lib", "0.1", day=-3000)

    result = project.json("blame")

    assert culprits(result) == [("lib", "3.0", None)]
    assert result.report["file"]["path"] == "requirements.txt"


def test_a_revision_stands_for_its_requirements(project, index):
    index.series("lib", "..AA")
    repository = Repository(project.folder)
    repository.commit("start", {"requirements.txt": "lib==1.0\n", "repro.py": "import lib"})
    repository.commit("a bot's bump", {"requirements.txt": "lib==4.0\n"})

    result = project.json("blame", "--good", "HEAD~1", "-p", PYTHON, "repro.py")

    assert culprits(result) == [("lib", "3.0", None)]


def test_a_healthy_project_gets_no_culprit(project, index):
    index.series("lib", "..")
    project.write("requirements.txt", "lib\n")
    project.write("repro.py", "import lib")

    result = project.json("blame", "-p", PYTHON, "--", "uv", "run", "python", "repro.py")

    assert result.code == 3 and result.report["inconclusive"].startswith(f"nothing is broken on Python {PYTHON}")


def test_bounds_reads_a_built_wheel_on_several_pythons(project, index):
    index.series("lib", "A..")
    for name, text in wheels.source_tree("app", "1.0", "import lib", requires=["lib>=1"]).items():
        project.write(name, text)
    project.write("repro.py", "import app")

    result = project.json("bounds", "--check", "-p", PYTHON, "-p", "3.9", "repro.py")

    rows = [(row["python"], row["holds"], row["lowest"]) for row in result.report["bounds"]]
    assert result.code == 1 and sorted(rows) == [(PYTHON, False, "2.0"), ("3.9", False, "2.0")]
