"""Old Pythons, source releases, and the traps of resolving in the past."""

import pytest

from tests.support import wheels
from tests.support.project import PYTHON, require_python

BACKENDS = pytest.mark.parametrize("backend", ["uv", "virtualenv"])
OTHER_PYTHON = "cp35-cp35m-linux_x86_64.manylinux1_x86_64.manylinux2014_aarch64.macosx_11_0_arm64"


@pytest.mark.pypi  # for the virtualenv that knows 2.7
def test_python_27_and_a_current_one_in_one_matrix(index, project, tmp_path):
    require_python("2.7", tmp_path)
    index.series("dep", "....")
    index.series("lib", ".AS", requires=["dep"])
    index.publish("lib", "4.0", requires=["dep>=9"], day=40)
    index.publish("lib", "5.0", tag="py3-none-any", day=50)
    project.set_up(python=f"['2.7', '{PYTHON}']")

    result = project.run("--all")

    assert result.picture == ".FS??.FS?."
    assert result.signatures == ["SIGSEGV at `import lib`", "ValueError: the bug"]
    assert result.packages(1) == {"dep": "2.0", "lib": "2.0"}


def test_the_virtualenv_backend_on_a_current_python(index, project):
    index.series("dep", "....")
    index.publish("middle", "1.0", requires=["dep<2"])
    index.series("lib", ".A", requires=["dep"])
    index.publish("lib", "3.0", requires=["middle", "dep>=2"], day=30)
    project.set_up(repro="import importlib.util, lib; assert not importlib.util.find_spec('pip')")

    result = project.run("--backend", "virtualenv")

    assert result.picture == ".Fx"
    assert result.packages(1) == {"dep": "2.0", "lib": "2.0"}


def test_with_no_python_given_the_one_that_installs_most_is_chosen(index, project, tmp_path):
    require_python("3.9", tmp_path)
    index.publish("lib", "1.0", tag="cp39-none-any")
    index.publish("lib", "2.0")
    project.set_up(python=None)

    result = project.run()

    assert result.picture == ".."
    assert "3.9" in result.report["notes"][0] and "2 of 2 releases" in result.report["notes"][0]


@BACKENDS
def test_the_policy_for_source_releases(index, project, backend):
    index.publish_source("lib", "1.0")
    index.publish_source("lib", "2.0", before_build="raise RuntimeError('no compiler')")
    index.publish_source("lib", "3.0")
    index.publish("lib", "3.0", tag=OTHER_PYTHON)
    project.set_up()

    result = project.run("--backend", backend)

    assert result.picture == ".??"
    assert "no compiler" in result.report["cells"][1]["reason"]
    assert "only for 3.5" in result.report["cells"][2]["reason"]
    assert project.run("--backend", backend, "--build", "lib").picture == ".?."
    assert project.run("--backend", backend, "--build", "false").picture == "???"


def test_a_build_has_a_time_limit_and_a_raised_one_builds_again(index, project):
    index.publish_source("lib", "1.0", before_build="import time; time.sleep(3)")
    project.set_up()

    assert "--build-timeout" in project.run("--build-timeout", "1").report["cells"][0]["reason"]
    assert project.run().picture == "."


def test_a_build_gets_the_tools_of_its_day_and_the_matrixs_variables(index, project):
    index.series("tool", "...")
    stamp = "import os, tool; open('lib.py', 'a').write('BUILT = %r' % [tool.VERSION, os.environ['FLAVOUR']])"
    index.publish_source("lib", "1.0", day=20, build_requires=["tool"], before_build=stamp)
    project.set_up(
        "lib = '*'\n[env]\nFLAVOUR = 'a'", "resolve = 'today'", "import lib; assert lib.BUILT == ['2.0', 'a']"
    )

    assert (project.run().picture, project.run("--env", "FLAVOUR=b").picture) == (".", "F")


def test_dependencies_that_have_only_source_are_built(index, project):
    index.publish_source("deep", "1.0")
    index.publish_source("dep", "1.0", requires=["deep"])
    index.publish_source("dep", "2.0")
    index.publish("mixed", "1.0")
    index.publish_source("mixed", "2.0")
    index.publish("lib", "1.0", "import dep, deep, mixed", requires=["dep<2", "mixed"])
    project.set_up()

    assert project.run().packages(0) == {"lib": "1.0", "dep": "1.0", "deep": "1.0", "mixed": "2.0"}


def test_a_source_dependency_is_built_when_its_dependent_has_old_source_releases_too(index, project):
    index.publish_source("maths", "1.0")
    index.publish("maths", "2.0", day=300)
    index.publish_source("algebra", "1.0")
    index.publish_source("algebra", "2.0", requires=["maths"])
    index.publish("algebra", "2.0", requires=["maths"])
    index.publish("lib", "1.0", requires=["algebra"])
    project.set_up()

    assert project.run().packages(0) == {"lib": "1.0", "algebra": "2.0", "maths": "1.0"}


@BACKENDS
def test_late_wheels_and_false_upload_times(index, project, backend):
    index.publish("late", "1.0")
    index.add("late", wheels.sdist("late", "2.0", before_build="1 / 0"), day=5)
    index.publish("late", "2.0", day=300)
    index.publish("late", "3.0", day=100)
    index.publish("misdated", "1.0", day=200)
    index.publish("misdated", "2.0", day=300)
    index.publish("lib", "1.0", requires=["late", "misdated"], day=10)
    project.set_up()

    result = project.run("--backend", backend)

    assert result.packages(0) == {"lib": "1.0", "late": "2.0", "misdated": "1.0"}
    assert "misdated 1.0 is dated" in result.report["warnings"][0]


def test_legacy_metadata_neither_blocks_a_pin_nor_sends_the_resolver_back(index, project):
    index.publish("zones", "2012.1")
    index.publish("frames", "0.1")
    for version in ("0.2", "0.3"):
        index.publish("frames", version, requires=["zones (>=2011k)"])
    index.publish("lib", "1.0", requires=["frames"])

    for packages, expected in [("frames = '0.2'", {"frames": "0.2"}), ("lib = '*'", {"frames": "0.3", "lib": "1.0"})]:
        project.set_up(packages, repro="import frames, zones")
        assert project.run().packages(0) == expected | {"zones": "2012.1"}


def test_undeclared_pkg_resources_is_there_below_python_312(index, project, tmp_path):
    require_python("3.9", tmp_path)
    for number in (1, 2):
        index.publish("setuptools", f"{number}.0", files={"pkg_resources.py": ""}, day=100 * number - 100)
    index.publish("lib", "1.0", "import pkg_resources")
    project.set_up(python="'3.9'")

    result = project.run()

    assert (result.picture, result.packages(0)["setuptools"]) == (".", "1.0")


@BACKENDS
def test_force_runs_forbidden_pairs_and_labels_them(index, project, backend):
    index.series("dep", "..")
    index.publish("lib", "1.0", "import dep; assert dep.VERSION < '2'", requires=["dep<2"])
    project.set_up("lib = '*'\ndep = '*'")

    forced = project.run("--force", "--backend", backend)

    assert (project.run().picture, forced.picture) == (".x", ".F")
    assert [cell.get("forced", False) for cell in forced.report["cells"]] == [False, True]
    assert "FAIL A!" in project.vbisect("run", "matrix.toml", "repro.py", "--force", "--backend", backend).stdout


@pytest.mark.pypi
def test_on_python_2_a_constraint_that_nothing_uses_does_no_harm(index, project, tmp_path):
    require_python("2.7", tmp_path)
    index.series("lib", ".")
    project.set_up(settings="constraints = ['unused==1.0']", python="'2.7'")

    assert project.run().picture == "."
