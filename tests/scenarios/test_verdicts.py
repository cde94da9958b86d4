"""The command's exit status is the verdict. The real pytest comes from the configured index."""

import pytest

from tests.support import wheels
from tests.support.index import date_of
from tests.support.project import PYTHON, Project

ALWAYS_RED = "def test_green(): pass\ndef test_always_red(): assert 0\n"
TOY = "vbisect-toy"


@pytest.fixture
def suite(tmp_path):
    """A folder with releases 1.0 to 4.0 of a package, whose module `toy` has their number as N."""
    project = Project(tmp_path)
    for number in range(1, 5):
        file, content = wheels.wheel(TOY, f"{number}.0", files={"toy.py": f"N = {number}"})
        project.write(f"../wheels/{file}", content)
    project.write("good.txt", f"{TOY}==1.0")
    project.write("bad.txt", f"{TOY}==4.0")
    project.write("requirements.txt", f"{TOY}>=1.0\n")
    return project


def blame(suite, *command, flags=()):
    sides = ("--good", "good.txt", "--bad", "bad.txt")
    return suite.json("blame", *sides, "-f", "../wheels", "-p", PYTHON, "--with", "pytest", *flags, "--", *command)


def bounds(suite, *command, flags=("--check",)):
    needs = ("-r", "requirements.txt", "--with", "pytest")
    return suite.json("bounds", *needs, "-f", "../wheels", "-p", PYTHON, *flags, "--", *command)


def culprits(result):
    return {culprit["after"]: culprit.get("tests", []) for culprit in result.report.get("culprits", [])}


@pytest.mark.pypi
def test_a_test_that_was_skipped_expected_to_fail_or_absent_is_newly_red(suite):
    suite.write(
        "test_a.py",
        """
        import pytest, toy
        def test_green(): pass
        @pytest.mark.skipif(toy.N < 2, reason="new")
        def test_skipped(): assert 0
        @pytest.mark.xfail(toy.N < 3, reason="old")
        def test_expected(): assert 0
        @pytest.mark.parametrize("k", range(toy.N))
        def test_absent(k): assert k < 3
        """,
    )

    result = blame(suite, "pytest")

    assert culprits(result) == {
        "2.0": ["test_a.py::test_skipped"],
        "3.0": ["test_a.py::test_expected"],
        "4.0": ["test_a.py::test_absent[3]"],
    }
    assert "already_failing" not in result.report and result.report["advice"] == [[f"{TOY}<2.0"]]


@pytest.mark.pypi
@pytest.mark.parametrize(
    ("conftest", "command"),
    [
        ("def pytest_sessionfinish(session):\n if toy.N > 2: session.exitstatus = 1", ["pytest"]),
        ("def pytest_runtest_teardown(nextitem):\n if toy.N > 2 and not nextitem: os._exit(1)", ["pytest"]),
        ("", ["sh", "-c", "pytest && python -c 'import toy; assert toy.N < 3'"]),
        ("", ["sh", "-c", "pytest; a=$?; python -c 'import toy; assert toy.N < 3' && exit $a"]),
    ],
    ids=["a gate", "a death", "the next step", "a step that runs anyway"],
)
def test_a_known_failure_excuses_nothing_but_itself(suite, conftest, command):
    suite.write("conftest.py", f"import os, toy\n{conftest}")
    suite.write("test_a.py", ALWAYS_RED)

    result = blame(suite, *command)

    assert culprits(result) == {"3.0": []}
    assert result.report["already_failing"] == ["test_a.py::test_always_red"] and result.report["advice_tested"]


@pytest.mark.pypi
@pytest.mark.lengthy
def test_a_floor_at_which_the_suite_dies_does_not_hold(suite):
    suite.write("test_a.py", ALWAYS_RED + "def test_dies():\n import os, toy\n if toy.N < 3: os._exit(1)")

    result = bounds(suite, "pytest")

    assert result.code == 1 and result.report["bounds"][0]["lowest"] == "3.0"


@pytest.mark.pypi
@pytest.mark.lengthy
def test_failures_are_set_aside_behind_a_wrapper_and_with_xdist(suite):
    suite.write("test_a.py", ALWAYS_RED + "def test_n():\n import toy\n assert toy.N < 3")
    suite.write("test_b.py", "raise ValueError('never collected')")

    result = blame(suite, "sh", "-c", "pytest -n 1 || exit 2", flags=["--with", "pytest-xdist"])

    assert culprits(result) == {"3.0": ["test_a.py::test_n"]}
    assert result.report["already_failing"] == ["test_a.py::test_always_red", "test_b.py"]


@pytest.mark.pypi
@pytest.mark.lengthy
def test_ids_that_differ_in_each_run_go_by_their_function(suite):
    fresh = "@pytest.mark.parametrize('key', [os.urandom(4).hex()])\n"
    tests = f"{fresh}def test_always(key): assert 0\n{fresh}def test_n(key): assert toy.N < 3\n"
    suite.write("test_a.py", f"import os, pytest, toy\ndef test_green(): pass\n{tests}")

    result = blame(suite, "pytest", flags=["--max-runs", "70"])

    assert culprits(result) == {"3.0": ["test_a.py::test_n"]}
    assert result.report["already_failing"] == ["test_a.py::test_always"]


@pytest.mark.pypi
@pytest.mark.parametrize("conftest", ["tests/conftest.py", "tests/inner/conftest.py"])
@pytest.mark.lengthy
def test_a_conftest_that_cannot_be_imported_is_named(suite, conftest):
    suite.write(conftest, "import toy\nif toy.N > 2: raise ImportError('it is gone')")
    suite.write("tests/inner/test_a.py", "def test_green(): pass")

    result = blame(suite, "pytest")

    assert culprits(result) == {"3.0": [conftest]}
    assert result.report["culprits"][0]["signature"] == "ImportError: it is gone"


@pytest.mark.pypi
def test_a_suite_that_lacks_a_test_dependency_is_no_answer(suite):
    suite.write("test_a.py", "import absent_helper")
    suite.write("test_b.py", "import toy\ndef test_n(): assert toy.N < 9")

    for result in (blame(suite, "pytest"), bounds(suite, "pytest", flags=())):
        assert result.code == 3
        assert "test_a.py cannot be collected, because `absent_helper` is not" in result.report["inconclusive"]


@pytest.mark.pypi
@pytest.mark.lengthy
def test_what_is_left_of_a_suite_names_a_culprit_but_vouches_for_nothing(suite):
    suite.write("test_a.py", "def test_plugin(absent_fixture): pass\ndef test_green(): pass")
    suite.write("test_b.py", "import toy\ndef test_n(): assert toy.N != 4")

    written = blame(suite, "pytest", flags=["--write", "--file", "requirements.txt"])
    gate = bounds(suite, "pytest", "test_a.py")

    assert (written.code, gate.code) == (3, 3) and list(culprits(written)) == ["4.0"]
    assert "fixture 'absent_fixture' not found" in gate.report["inconclusive"]
    assert (suite.folder / "requirements.txt").read_text() == f"{TOY}>=1.0\n"


@pytest.mark.pypi
@pytest.mark.lengthy
def test_a_break_that_is_older_than_the_good_side_asks_for_an_earlier_one(suite):
    suite.write("test_a.py", ALWAYS_RED)

    result = blame(suite, "pytest")

    assert result.code == 3 and "give an earlier --good" in result.report["inconclusive"]


def test_a_good_side_that_is_only_slow_points_to_the_time_limit(index, project):
    index.series("lib", ".A")
    project.write("requirements.txt", "lib")
    project.write("repro.py", "import time; time.sleep(60)")

    result = project.json("blame", "--good", date_of(15), "-r", "requirements.txt", "--timeout", "0.3", "repro.py")

    assert result.code == 3 and "raise --timeout" in result.report["inconclusive"]


@pytest.mark.parametrize("breaker", ["host", "plug-a"])
def test_a_package_that_only_had_to_move_is_no_culprit(index, project, breaker):
    def code(name, is_late):
        return "raise ValueError('the bug')" if name == breaker and is_late else ""

    for day, version in enumerate(["1.0", "1.1", "2.0", "2.1", "2.2"], 1):
        index.publish("host", version, code("host", version > "2.0"), day=10 * day)
    plugins = ["plug-a", "plug-b", "plug-c"]
    for name in plugins:
        index.publish(name, "1.0", requires=["host<2"], day=10)
        index.publish(name, "2.0", requires=["host>=1.1,<3"], day=35)
        index.publish(name, "3.0", code(name, True), requires=["host>=1.1,<3"], day=45)
    project.write("requirements.txt", "\n".join(["host", *plugins]))
    project.write("repro.py", "import host, plug_a")

    result = project.json("blame", "--good", date_of(15), "-r", "requirements.txt", "-p", PYTHON, "repro.py")

    named = [(culprit["name"], culprit["after"]) for culprit in result.report["culprits"]]
    assert named == [(breaker, "2.1" if breaker == "host" else "3.0")] and result.report["advice_tested"]


def test_the_gate_runs_every_cell_unless_it_is_quick(index, project):
    index.series("lib", "." * 80)
    project.set_up()

    quick = project.run("--check", "--quick")
    untried = [cell["versions"]["lib"] for cell in quick.report["cells"] if not cell["observed"]]
    project.write("repro.py", f"import lib\nassert lib.VERSION != {untried[0]!r}")

    assert quick.code == 0
    assert f"left out {len(untried)} of 80 cells" in " ".join(quick.report["notes"])
    assert project.run("--check").code == 1


def test_the_gate_is_not_green_where_a_cell_could_not_be_judged(index, project):
    index.publish("lib", "1.0", "def main(): pass", script="lib-tool")
    index.publish("lib", "2.0", day=10)
    index.publish("lib", "3.0", "def main(): return 125", script="lib-tool", day=20)
    project.set_up()

    lacking = project.json("run", "--check", "matrix.toml", "--", "lib-tool")
    waived = project.json("run", "--check", "matrix.toml", "--exclude", "lib==2.0", "--", "lib-tool")
    no_python = project.run("--check", "-p", PYTHON, "-p", "3.38")

    assert (lacking.code, waived.code, no_python.code) == (3, 0, 3)
    assert "no such command" in lacking.report["inconclusive"]


def project_with(dependencies, rest=""):
    return f"[project]\nname = 'mine'\nrequires-python = '=={PYTHON}.*'\ndependencies = {dependencies}\n{rest}"


def test_an_extra_that_names_a_dependency_again_keeps_its_floor(index, project):
    index.series("lib", "AA..")
    project.write("pyproject.toml", project_with(["lib>=1"], "[project.optional-dependencies]\nfast = ['lib[fast]']"))
    project.write("repro.py", "import lib")

    assert project.json("bounds", "--check", "--extra", "fast", "repro.py").code == 1


@pytest.mark.parametrize(
    ("picture", "dependencies", "code", "holds", "lowest"),
    [
        ("AA..", ["lib>=1"], 3, None, "3.0"),
        ("....", ["lib>=1"], 0, True, "1.0"),
        ("AA..", ["lib>=1", "tool"], 0, True, "3.0"),
    ],
    ids=["users get one that fails", "users get one that passes", "users cannot get it either"],
)
def test_a_floor_that_a_tool_keeps_out(index, project, picture, dependencies, code, holds, lowest):
    index.series("lib", picture)
    index.publish("tool", "1.0", requires=["lib>=3"])
    project.write("pyproject.toml", project_with(dependencies, "[dependency-groups]\ndev = ['tool']"))
    project.write("repro.py", "import lib")

    result = project.json("bounds", "--check", "repro.py")

    row = result.report["bounds"][0]
    assert (result.code, row["holds"], row["lowest"]) == (code, holds, lowest)
    assert ("lib 1 itself did not run" in result.report["notes"][0]) == (holds is True and lowest != "1.0")


def test_floors_are_raised_until_they_pass_together(index, project):
    pairs = [(f"left{number}", f"right{number}") for number in range(4)]
    names = [name for pair in pairs for name in pair]
    for name in names:
        index.series(name, "..")
    checks = [f"assert '2.0' in ({left}.VERSION, {right}.VERSION), '{left}'" for left, right in pairs]
    project.write("pyproject.toml", project_with([f"{name}>=1" for name in names]))
    project.write("repro.py", "\n".join([f"import {', '.join(names)}", *checks]))

    result = project.json("bounds", "repro.py")

    assert result.code == 0 and [row["lowest"] for row in result.report["bounds"]].count("2.0") == 4


@pytest.mark.parametrize(("module", "remedy"), [("données", "beside the repro"), ("serial", "pyserial")])
def test_a_missing_module_of_any_name_gets_a_remedy(index, project, module, remedy):
    index.series("lib", "..")
    index.publish("pyserial", "1.0", files={"serial.py": ""})
    project.set_up(repro=f"import lib, {module}")

    result = project.run()

    assert result.code == 3 and remedy in result.report["diagnoses"][0]["remedy"]


@pytest.mark.pypi
def test_two_sets_of_failed_tests_that_share_their_first_are_two_outcomes(suite):
    suite.write(
        "test_a.py",
        """
        import toy
        def test_a(): works = toy.N == 1; assert works
        def test_b(): works = toy.N != 2; assert works
        def test_z(): works = toy.N != 3; assert works
        """,
    )

    result = suite.json("run", "-P", f"{TOY}<4", "--all", "-f", "../wheels", "-p", PYTHON, "--", "pytest")

    assert result.picture == ".FF"
    assert [after for _, _, after in result.turns] == ["2.0", "3.0"]
