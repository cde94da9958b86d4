"""A report says no more than the evidence shows, and a search that cannot get anywhere ends soon."""

import json

import pytest
from packaging.requirements import Requirement

from tests.support import wheels

ENDINGS = {
    "a handled traceback": "try: 1 / 0\nexcept Exception: traceback.print_exc()\nsys.exit('wrong ' + WORD)",
    "a cause": "try: raise KeyError(WORD)\nexcept Exception as error: raise RuntimeError('failed') from error",
    "a child": "subprocess.run([sys.executable, '-c', 'import lib; raise KeyError(lib.WORD)'], check=True)",
    "a test": "class T(unittest.TestCase): pass\nsetattr(T, 'test_' + WORD, lambda self: self.fail())\nunittest.main()",
    "logs": "L = 'error\\n' * 50000; atexit.register(sys.stderr.write, L); sys.stderr.write(L); raise KeyError(WORD)",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_signature_names_what_ended_the_run(index, project, ending):
    for version, word in (("1.0", "shape"), ("2.0", "dtype")):
        index.publish("lib", version, f"WORD = {word!r}")
    project.set_up(
        repro=f"import atexit, subprocess, sys, traceback, unittest\nfrom lib import WORD\n{ENDINGS[ending]}"
    )

    first, second = (cell["signature"] for cell in project.run().report["cells"])

    assert "shape" in first and "dtype" in second and "ZeroDivision" not in first


@pytest.mark.parametrize(
    ("line", "remedy"),
    [("print(frame)", "import `frame`"), ("open('model.onnx')", "supply `model.onnx`"), ("import absent", "--with")],
)
def test_a_broken_script_is_no_answer(index, project, line, remedy):
    index.series("lib", "." * 20)
    project.set_up(repro=f"import lib\n{line}")

    result = project.run()

    assert (result.code, result.report["advice"]) == (3, []) and remedy in result.report["inconclusive"]
    assert result.runs <= 4


def test_an_import_that_the_package_itself_lacks_is_searched_to_the_end(index, project):
    for number in range(1, 6):
        index.publish("lib", f"{number}.0", "" if number == 3 else "import absent")
    project.set_up()

    assert project.run().picture == "FF.FF"


def test_a_script_that_hangs_everywhere_stops_at_the_ends_and_shows_where(index, project):
    index.series("lib", "." * 20)
    project.set_up(settings="timeout = 2", repro="import lib, time\ntime.sleep(600)")

    result = project.vbisect("run", "matrix.toml", "repro.py", "-o", "out.json")

    assert result.code == 3 and "at repro.py:2 in <module>" in result.words
    assert json.loads((project.folder / "out.json").read_text())["stats"]["runs"] <= 3


@pytest.mark.parametrize(("nap", "picture"), [(600, "..TTTTTTTT"), (4, ".........T")])
@pytest.mark.lengthy
def test_a_hang_is_waited_out_twice_and_a_slow_release_is_not_taken_for_one(index, project, nap, picture):
    for number in range(1, 11):
        index.publish(
            "lib", f"{number}.0", f"import time; time.sleep({0 if number < 3 else 600 if number == 10 else nap})"
        )
    project.set_up("lib = '*'", "timeout = 9")

    result = project.run("--quick", "-j", "1")

    assert result.picture == picture
    assert sum(cell["runs"] for cell in result.report["cells"] if cell["outcome"] == "timeout") <= 3
    again = project.run("--quick", "-j", "1")
    assert again.picture == picture and again.runs <= 4  # the boundary and the two ends


def test_a_culprit_that_is_no_axis_is_narrowed_to_its_release(index, project):
    index.series("dep", "...AAA")
    for version, day in (("1.0", 10), ("2.0", 70)):
        index.publish("lib", version, "import dep", requires=["dep"], day=day)
    project.set_up()

    report = project.run().report

    assert report["boundaries"][0]["culprits"] == [{"name": "dep", "before": "3.0", "after": "4.0"}]
    assert report["advice"] == [["dep<4.0"]]


def test_no_floor_is_a_yanked_release_or_one_that_pip_refuses(index, project):
    index.publish("lib", "1.0", "1 / 0")
    index.publish("lib", "2.0", yanked=True)
    index.publish("lib", "3.0", requires_python="<3.5")
    index.publish("lib", "4.0")
    project.set_up()

    assert project.run().report["advice"] == [["lib>=4.0"]]


def test_local_versions_are_told_apart(index, project):
    for version, code in (("1.0", ""), ("1.0+gpu", "1 / 0"), ("2.0+cpu", ""), ("2.0+gpu", "1 / 0")):
        index.publish("lib", version, code)
    project.set_up()

    result = project.run("--all")

    assert result.picture == ".F.F"
    for (advice,) in result.report["advice"]:
        allowed = Requirement(advice).specifier
        assert not allowed.contains("1.0+gpu") and not allowed.contains("2.0+gpu")


def test_merged_reports_keep_the_verdict(index, project):
    index.series("lib", ".A")
    project.set_up()
    fix = project.write(*wheels.wheel("lib", "2.1", "import os; assert os.environ['MACHINE'] == 'a'"))
    for machine in "ab":
        project.vbisect(
            "verify", "matrix.toml", "repro.py", "--fix", fix, "-o", f"{machine}.json", env={"MACHINE": machine}
        )

    assert project.json("report", "a.json", "b.json").report["verification"]["verdict"] == "partly fixed"
