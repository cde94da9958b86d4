"""Silent regressions. Costs here differ by far more than noise; scripts/calibrate_time.py measures the margins."""

import pytest

import vbisect
from tests.support import wheels
from tests.support.repository import Repository

SPIN = "import time\ndef work():\n    end = time.process_time() + {}\n    while time.process_time() < end: pass"
NOISY = """
import datetime, tempfile, time, lib
print("lib", lib.VERSION, object(), tempfile.mkdtemp(), time.perf_counter(), datetime.datetime.now(), set("abcdef"))
print("value:", lib.VALUE)
"""


def publish(index, codes):
    for number, code in enumerate(codes, 1):
        index.publish("lib", f"{number}.0", code, day=number)


def values(index, letters):
    publish(index, [f"VALUE = {letter!r}" if letter != "!" else "1 / 0" for letter in letters])


def test_each_output_is_one_failure_whatever_the_noise(index, project):
    values(index, "!aabbca")
    project.set_up(settings="compare = 'output'", repro=NOISY)

    result = project.run()

    report = result.report
    assert (result.picture, len(result.signatures), report["reference"]) == ("F..FFF.", 3, {"lib": "2.0"})
    assert report["boundaries"][1]["diff"].splitlines()[-2:] == ["-value: a", "+value: b"]
    assert report["cells"][3]["value"].endswith("value: b")
    again = project.run()
    assert again.signatures == result.signatures and again.runs < result.runs


def test_known_good_is_the_reference_in_the_matrix_or_beyond(index, project):
    values(index, "aab!")
    project.set_up("lib = '<3'", "compare = 'output'", NOISY)

    assert project.run("--known-good", "lib==3.0").picture == "FF"
    assert project.run("--known-good", "lib==4.0").code == 3


@pytest.mark.parametrize(
    ("repro", "said"),
    [("import lib", "prints nothing"), ("print(__import__('os').urandom(9).hex())", "from run to run")],
)
def test_output_that_can_show_nothing_is_no_all_clear(index, project, repro, said):
    values(index, "aa")
    project.set_up(settings="compare = 'output'", repro=repro)

    result = project.run()

    assert result.code == 3 and said in result.report["inconclusive"]


@pytest.mark.parametrize(
    "repro",
    [
        "import lib; open('sample', 'w').write(lib.VALUE)",
        "import lib, os; os.makedirs('a/b'); open('a/b/c', 'wb').write(b'\\0' + lib.VALUE.encode())",
        "import lib; print('x\\n' * 99999 + lib.VALUE + '\\nx' * 99999, object())",
    ],
)
@pytest.mark.lengthy
def test_files_and_the_middle_of_long_output_count(index, project, repro):
    values(index, "aab")
    project.write("sample", "a")
    project.set_up(repro=repro)
    project.run()

    assert project.run("--compare", "output").picture == "..F"


@pytest.mark.lengthy
def test_the_other_commands_and_the_api_compare_too(index, project, monkeypatch):
    values(index, "aabb")
    project.set_up(settings="compare = 'output'", repro=NOISY)
    files, fix = ("matrix.toml", "repro.py"), project.write(*wheels.wheel("lib", "9.0", "VALUE = 'a'"))
    project.write("good.txt", "lib==1.0")
    project.write("bad.txt", "lib==4.0")
    history = Repository(project.root / "history")
    hashes = [history.commit(each, wheels.source_tree("lib", "5.0", f"VALUE = {each[0]!r}")) for each in ("a", "b")]
    flags = ("--compare", "output", "repro.py")

    assert project.json("pin", *files).report["advice"] == [["lib<3.0"]]
    assert project.json("verify", *files, "--fix", fix).report["verification"]["verdict"] == "fixed"
    assert "+value: b" in project.vbisect("show", *files, "lib==3.0").stdout
    assert (
        project.json("blame", "--good", "good.txt", "--bad", "bad.txt", *flags).report["culprits"][0]["after"] == "3.0"
    )
    commits = project.json("commits", "--repo", "../history", "--good", "HEAD~", "--bad", "HEAD", *flags)
    assert commits.report["culprits"][0]["after"] == hashes[1]
    assert project.run("--cluster", "local").picture == "..FF"
    monkeypatch.chdir(project.folder)
    assert vbisect.run(*files, cache_dir=project.cache, default_index=index.url).advice == (("lib<3.0",),)


@pytest.mark.lengthy
def test_a_slowdown_has_its_ratio_and_another_call_measures_anew(index, project):
    publish(index, [SPIN.format(seconds) for seconds in (0.1, 0.1, 0.6, 600)])
    project.set_up(settings="compare = 'time'", repro="import lib; lib.work()")

    result = project.run()

    slow, endless = result.report["cells"][2:]
    assert (result.picture, result.signatures) == ("..FF", ["slower"]) and slow["ratio"] > 2
    assert endless["at_least"] and endless["runs"] <= 2
    lenient = project.run("--tolerance", "9", "-P", "lib<4")
    assert (lenient.picture, lenient.report["stats"]["reused"]) == ("...", 0)


@pytest.mark.parametrize(("at_import", "repro"), [("\nwork()", "import lib"), ("", "import lib; lib.work()")])
@pytest.mark.lengthy
def test_a_repro_that_is_mostly_imports_is_pointed_out(index, project, at_import, repro):
    publish(index, [SPIN.format(0.3) + at_import] * 2)
    project.set_up(settings="compare = 'time'", repro=repro)

    result = project.run()

    notes = " ".join(result.report.get("notes", []))
    assert result.picture == ".." and ("start-up and imports" in notes) == bool(at_import)
    assert not result.report.get("warnings")


@pytest.mark.lengthy
def test_a_creep_is_shown_as_steps(index, project):
    publish(index, [SPIN.format(seconds) for seconds in (0.2, 0.27, 0.36, 0.36, 0.8)])
    project.set_up(settings="compare = 'time'", repro="import lib; lib.work()")

    assert "the largest is 4.0 -> 5.0" in project.vbisect("run", "matrix.toml", "repro.py").words


def test_waiting_is_no_slowdown_but_is_pointed_out(index, project):
    publish(index, ["", "import time; time.sleep(1)"])
    project.set_up(settings="compare = 'time'\ntolerance = 3")

    result = project.run()

    assert result.picture == ".." and "wall time grew with lib 2.0" in " ".join(result.report["notes"])


@pytest.mark.parametrize(
    "code", ["b'x' * (60 << 20)", "import os, time; os.fork(); os.fork(); x = os.urandom(15 << 20); time.sleep(0.6)"]
)
def test_a_short_spike_and_a_tree_of_processes_count(index, project, code):
    publish(index, ["", code, ""])
    project.set_up(settings="compare = 'memory'")

    result = project.run()

    assert (result.picture, result.signatures) == (".F.", ["more memory"]) and result.report["cells"][1]["value"] > 60e6


def test_a_repro_that_never_ends_is_compared_by_its_growth(index, project):
    publish(index, ["def step(): pass", "kept = []\ndef step(): kept.append(b'x' * 200_000)"])
    project.set_up(
        settings="compare = 'memory'\ntimeout = 2", repro="import lib, time\nwhile True: lib.step(); time.sleep(0.01)"
    )

    result = project.run()

    assert (result.picture, result.signatures) == (".F", ["more memory"]) and "growth" in result.report["notes"][0]


@pytest.mark.parametrize(
    ("code", "lead"),
    [
        ("VALUE = 1", None),
        ("VALUE = 2", "output"),
        (f"VALUE = 1\n{SPIN.format(0.5)}\nwork()", "time"),
        ("VALUE = 1; b'x' * (60 << 20)", "memory"),
    ],
)
def test_with_no_compare_a_clear_difference_is_a_lead(index, project, code, lead):
    publish(index, ["VALUE = 1", "VALUE = 1", code])
    project.set_up(repro=NOISY)

    result = project.run()

    regression_hints = [command.split()[-1] for command in result.report.get("next_steps", [])]
    assert (result.picture, result.code, regression_hints) == ("...", 0, [lead] if lead else [])
    again = project.run()
    assert (again.runs, again.report.get("next_steps")) == (2, result.report.get("next_steps"))
