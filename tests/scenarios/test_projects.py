"""A project, its tests, its builds and its bounds. The real pytest comes from the configured index."""

import json
import subprocess

import pytest
from uv import find_uv_bin

from tests.support import wheels
from tests.support.index import date_of
from tests.support.project import PYTHON, Project
from tests.support.repository import Repository
from vbisect.bisection.diagnosis import extras_in

SUITE = """
import pytest, one, two
ORDER = []
def test_always_red(): assert 0
@pytest.mark.parametrize("n", range(25))
def test_many(n): assert one.VERSION < "3", "one broke"
class TestTwo:
    def test_first(self): assert two.VERSION != "2.0"
    def test_second(self): assert two.VERSION < "3"
def test_before(): ORDER.append(1)
def test_only_after_others(): assert not ORDER or one.VERSION < "2"
"""


def named(result):
    return {(each["name"], each["after"]): each.get("tests") for each in result.report["culprits"]}


@pytest.fixture
def suite(tmp_path):
    project = Project(tmp_path)
    for name in ("one", "two", "three"):
        for number in range(1, 5):
            file, content = wheels.wheel(
                f"vbisect-toy-{name}", f"{number}.0", files={f"{name}.py": f"VERSION = '{number}.0'"}
            )
            project.write(f"../wheels/{file}", content)
    project.write("tests/test_a.py", SUITE)
    project.write(
        "tests/test_b.py", "import three\nassert three.VERSION < '4'\ndef test_hidden(): assert three.VERSION < '3'"
    )
    for side, version in (("good", 1), ("bad", 4)):
        project.write(f"{side}.txt", "\n".join(f"vbisect-toy-{name}=={version}" for name in ("one", "two", "three")))
    return project


@pytest.mark.pypi
@pytest.mark.lengthy
def test_each_red_test_is_traced_to_its_release(suite):
    result = suite.json(
        "blame", "--good", "good.txt", "--bad", "bad.txt", "-f", "../wheels", "-p", PYTHON, "--", "pytest", "-x"
    )

    found = {(name.removeprefix("vbisect-toy-"), version): tests for (name, version), tests in named(result).items()}
    assert len(found.pop(("one", "3.0"))) == 25
    assert found == {
        ("one", "2.0"): ["tests/test_a.py::test_only_after_others"],
        ("two", "2.0"): ["tests/test_a.py::TestTwo::test_first"],
        ("two", "3.0"): ["tests/test_a.py::TestTwo::test_second"],
        ("three", "3.0"): ["tests/test_b.py::test_hidden"],
        ("three", "4.0"): ["tests/test_b.py"],
    }
    assert result.report["already_failing"] == ["tests/test_a.py::test_always_red"]
    assert result.report["advice_tested"] and len(result.report["advice"][0]) == 3


@pytest.mark.pypi
@pytest.mark.lengthy
def test_run_names_tests_too_and_plugins_keep_working(suite):
    packages = (
        "-P",
        "vbisect-toy-two<3",
        "--with",
        "vbisect-toy-one==1",
        "--with",
        "pytest-xdist",
        "--with",
        "pytest-cov",
    )
    command = ("pytest", "tests/test_a.py", "-n", "1", "-k", "Two", "--cov=tests", "-W", "error", "--junitxml=out.xml")

    result = suite.json("run", *packages, "-f", "../wheels", "-p", PYTHON, "--", *command)

    assert result.report["boundaries"][0]["culprits"][0]["tests"] == ["tests/test_a.py::TestTwo::test_first"]


PROJECT = f"""
[project]
name = "mine"
version = "1"
requires-python = "=={PYTHON}.*"
dependencies = ["lib"]
[project.optional-dependencies]
fast = ["speed"]
[dependency-groups]
dev = ["helper"]
docs = ["pages"]
"""


@pytest.fixture
def mine(index, project):
    index.series("lib", "..AA")
    for name in ("speed", "helper", "pages"):
        index.publish(name, "1.0")
    project.write("pyproject.toml", PROJECT)
    project.write("repro.py", "import helper, lib")
    return project


def test_in_a_projects_folder_a_date_is_enough_and_write_adds_the_tested_pin(mine):
    result = mine.json("blame", "--good", date_of(15), "--write", "repro.py", "-o", "../a.md")

    assert named(result) == {("lib", "3.0"): None} and result.packages(0).keys() == {"helper", "lib"}
    assert f'["lib<3.0"]  # 3.0 ({date_of(30)}) breaks repro.py' in (mine.folder / "pyproject.toml").read_text()
    markdown = (mine.root / "a.md").read_text()
    assert markdown.split("\n- ")[1].startswith("**Culprit**") and str(mine.root) not in markdown
    assert f"vbisect blame --no-why --good {date_of(15)} repro.py" in markdown and "import helper, lib" in markdown


def test_a_missing_module_is_found_in_a_group_or_an_extra(mine):
    mine.write("repro.py", "import speed, pages, lib")
    blame = ("blame", "--good", date_of(15), "repro.py")

    result = mine.json(*blame)

    assert named(result) == {("lib", "3.0"): None}
    assert "the extra `fast`" in result.report["using"] and "the group `docs`" in result.report["using"]
    assert mine.vbisect(*blame, "--extra", "fast", "--group", "docs").code == 0
    assert "did you mean `docs`" in mine.vbisect(*blame, "--group", "doc").stderr


def test_a_revision_stands_for_its_lock_with_the_default_groups(mine):
    def lock(version):
        variables = mine.variables | {"UV_CACHE_DIR": str(mine.root / "uv")}
        subprocess.run(
            [find_uv_bin(), "lock", "-q", "-P", f"lib=={version}"], cwd=mine.folder, env=variables, check=True
        )

    lock("1.0")
    Repository(mine.folder).commit("good")
    lock("4.0")

    result = mine.json("blame", "--good", "HEAD", "repro.py")

    assert named(result) == {("lib", "3.0"): None} and result.packages(0).keys() == {"helper", "lib"}
    assert "pages" in mine.json("blame", "--good", "HEAD", "--group", "docs", "repro.py").packages(0)


def test_yesterday(mine):
    result = mine.vbisect("blame", "--good", "yesterday", "repro.py")

    assert result.code == 3 and "the same packages" in result.stderr


def test_a_build_tool_that_breaks_an_install_gets_a_build_constraint(index, project):
    index.series("tool", "..AA")
    index.publish_source("old", "1.0", day=11, before_build="import tool", build_requires=["tool"])
    project.write("requirements.txt", "old")
    blame = ("blame", "-p", PYTHON, "-r", "requirements.txt", "--good", date_of(15))

    result = project.json(*blame)

    assert named(result) == {("tool", "3.0"): None}
    assert (result.report["build_constraints"], result.report["advice"]) == (["tool<3.0"], [])
    assert "it installs on both sides" in project.vbisect(*blame, "--bad", date_of(25)).stderr


def test_bounds(index, project):
    index.series("false", "AA..")
    index.series("partner", "..")
    index.publish("aged", "1.0", "import partner; assert partner.VERSION < '2'", requires=["partner"], day=11)
    index.publish("aged", "2.0", requires=["partner"], day=30)
    for name in ("left", "right", "free"):
        index.series(name, "...")
    dependencies = json.dumps(["false>=1", "aged>=1", "left>=1", "right>=1", "free"])
    file = project.write("pyproject.toml", f"[project]\nrequires-python = '>={PYTHON}'\ndependencies = {dependencies}")
    project.write("repro.py", "import false, aged, left, right\nassert left.VERSION > '1.0' or right.VERSION > '1.0'")

    result = project.json("bounds", "--check", "repro.py")

    rows = {row["name"]: (row["holds"], row["lowest"], row.get("partner")) for row in result.report["bounds"]}
    pair = sorted([rows.pop("left"), rows.pop("right")], key=str)
    assert rows == {"false": (False, "3.0", None), "aged": (True, "1.0", "partner 2.0"), "free": (None, "1.0", None)}
    assert [row[:2] for row in pair] == [(False, "2.0"), (True, "1.0")] and result.code == 1
    assert project.vbisect("bounds", "--write", "repro.py").code == 0 and '"false>=3.0"' in file.read_text()
    assert project.vbisect("bounds", "--check", "repro.py").code == 0


@pytest.mark.parametrize("voice_needs", [[], ["breaker>=3"]])
def test_a_package_that_only_rewords_the_failure_is_not_blamed(index, project, voice_needs):
    index.series("breaker", "...")
    index.series("voice", "..")
    index.publish("voice", "3.0", requires=voice_needs, day=30)
    project.write("good.txt", "breaker==1.0\nvoice==1.0")
    project.write("bad.txt", "breaker==3.0\nvoice==3.0")
    error = "(KeyError if voice.VERSION > '2.0' else ValueError)('no')"
    project.write("repro.py", f"import breaker, voice\nif breaker.VERSION > '1.0':\n    raise {error}")

    result = project.json("blame", "--good", "good.txt", "--bad", "bad.txt", "-p", PYTHON, "repro.py")

    assert list(named(result)) == [("breaker", "2.0")] and result.report["advice"] == [["breaker<2.0"]]


def test_a_missing_module_is_found_in_the_extras_of_a_built_project():
    requires = ["lib", 'PyYAML; extra == "tests"', "six; python_version < '4' and extra == 'dev'"]

    assert extras_in(requires) == {"--extra tests": [requires[1]], "--extra dev": [requires[2]]}


PROXY = """
import sys, types
class Proxy:
    __class__ = types.ModuleType
sys.modules["toy.old"] = Proxy()
"""


@pytest.mark.pypi
def test_a_proxy_among_the_modules_under_test_fails_no_suite(real_project):
    file, content = wheels.wheel("vbisect-toy", "1.0", files={"toy.py": PROXY})
    real_project.write(f"../wheels/{file}", content)
    real_project.write("test_a.py", "import toy\ndef test_a(): pass")

    assert real_project.json("run", "-P", "vbisect-toy", "-f", "../wheels", "-p", PYTHON, "--", "pytest").picture == "."
