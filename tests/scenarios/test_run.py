"""`vbisect run` with the real uv, against a loopback index."""

import os
import signal

import pytest

import vbisect
from tests.support import wheels
from tests.support.index import date_of
from tests.support.project import PYTHON, finish, require_python, wait_until


def test_uninstallable_releases_are_not_blamed_for_a_later_bug(index, project):
    index.series("lib", "......???...AAAA")
    project.set_up()

    result = project.run()

    assert result.picture == "......???...FFFF"
    assert result.turns == [("breaks", "12.0", "13.0")]
    assert result.report["advice"] == [["lib<13.0"]]


def test_a_bug_between_ends_that_pass_is_found(index, project):
    index.series("lib", "...........AA...")
    project.set_up()

    result = project.run()

    assert result.turns == [("breaks", "11.0", "12.0"), ("recovers", "13.0", "14.0")]
    assert result.report["advice"][0] == ["lib!=12.0,!=13.0"]


def test_an_unrelated_error_is_told_from_the_segfault(index, project):
    index.series("lib", ".....BBBBB..SSSS")
    project.set_up()

    result = project.run()

    assert result.picture == ".....FFFFF..SSSS"
    assert result.turns == [("breaks", "5.0", "6.0"), ("recovers", "10.0", "11.0"), ("breaks", "12.0", "13.0")]
    assert project.run("--match", "SIGSEGV").turns == [("breaks", "12.0", "13.0")]
    assert project.run("--match", "never printed").code == 3


def test_every_outcome(index, project):
    index.series("lib", ".AS?s.")
    index.publish("lib", "7.0", "import time; time.sleep(600)", day=70)
    index.publish("lib", "8.0", requires=["dep>=2"], day=80)
    index.series("dep", "..")
    project.set_up(settings="timeout = 2\nconstraints = ['dep<2']\nexclude = [{ lib = '6' }]")

    result = project.run("--all", "--check")

    assert result.picture == ".FS?s-Tx"
    assert result.signatures == ["SIGSEGV at `import lib`", "ValueError: the bug", "still running after 2 s"]
    assert result.code == 1


def test_a_break_behind_holes_is_a_bracket(index, project):
    index.series("lib", "..?sAA")
    project.set_up()

    (boundary,) = project.run().report["boundaries"]

    assert (boundary["before"], boundary["holes"], boundary["after"]) == (
        {"lib": "2.0"},
        ["3.0", "4.0"],
        {"lib": "5.0"},
    )


def test_two_axes_with_conflicts_and_one_that_makes_no_difference(index, project):
    index.series("lib", "...AA")
    index.series("app", "..")
    index.publish("app", "3.0", requires=["lib>=2"], day=30)
    project.set_up("app = '*'\nlib = '*'")

    result = project.run()

    assert result.picture == "...FF...FFx..FF"
    assert result.report["indifferent"] == ["app"]
    assert not all(cell["observed"] for cell in result.report["cells"] if cell["outcome"] == "pass")
    table = project.vbisect("run", "matrix.toml", "repro.py", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert "Breaks lib 3.0 -> 4.0 (pass -> A) Pin lib<4.0" in table.words


def test_a_conflict_deep_in_the_dependencies_is_no_failure(index, project):
    index.series("base", "..")
    index.publish("middle", "1.0", requires=["base<2"])
    for number in range(1, 7):
        index.publish("lib", f"{number}.0", requires=["middle", "base>=2" if number in (3, 4) else "base"], day=50)
    project.set_up()

    assert project.run().picture == "..xx.."


def test_python_as_an_axis(index, project, tmp_path):
    require_python("3.9", tmp_path)
    index.publish("lib", "1.0", "import sys; assert sys.version_info < (3, 10), 'too new'")
    index.publish("lib", "2.0")
    index.publish("lib", "3.0", requires_python=">=3.10")
    project.set_up(python=f"[3.9, {PYTHON}, 3.39]")

    result = project.run()

    assert result.picture == "..?F..???"
    assert result.report["boundaries"][0]["culprits"] == [{"name": "python", "before": "3.9", "after": PYTHON}]
    assert "3.39" in result.report["warnings"][0]
    assert project.run("--python", "3.39").code == 4


@pytest.mark.parametrize(("resolve", "expected"), [("era", "2.0"), ("today", "4.0"), (date_of(30), "3.0")])
def test_other_packages_are_resolved_as_of_the_chosen_day(index, project, resolve, expected):
    index.series("dep", "....")
    index.publish("lib", "1.0", requires=["dep"], day=20)
    project.set_up(settings=f"resolve = '{resolve}'")

    assert project.run().packages(0)["dep"] == expected


def test_with_requirements_header_and_variables_reach_the_cell(index, project):
    for name in ("lib", "one", "two", "three"):
        index.series(name, "..")
    project.write("requirements.txt", "lib==1.0  # the axis overrides this\ntwo<2\n")
    header = '# /// script\n# dependencies = ["three"]\n# ///\n'
    repro = header + "import os, sys; assert (os.environ['MODE'], sys.argv[1:]) == ('fast', ['--all', 'a b'])"
    project.set_up("lib = '2'\n[env]\nMODE = 'fast'", "with = ['one']\nrequirements = ['requirements.txt']", repro)

    result = project.run("--", "--all", "a b")

    assert result.picture == "."
    assert result.packages(0) == {"lib": "2.0", "one": "2.0", "two": "1.0", "three": "2.0"}


def test_flags_alone_and_a_console_script(index, project):
    for version, code in [
        ("1.0", "pass"),
        ("2.0", "import os; os.abort()"),
        ("3.0", "import os; os.kill(os.getpid(), 8)"),
    ]:
        index.publish("tool", version, f"def main():\n    {code}", script="tool")

    result = project.vbisect("-p", PYTHON, "--format", "json", "run", "-P", "tool>=1", "--", "tool")

    assert [cell["signature"] for cell in result.report["cells"]] == ["", "SIGABRT", "SIGFPE"]


def test_ranges_include_yanked_and_post_releases_but_not_pre_releases(index, project):
    for version in ("1.0", "1.0.post1", "1.1.1", "1.1.2", "2.0rc1", "2.0"):
        index.publish("lib", version, yanked=version == "1.1.2")

    def versions(axis):
        project.set_up(f"lib = {axis}")
        return project.json("plan", "matrix.toml").report

    assert versions("'*'")["axes"]["lib"] == ["1.0", "1.0.post1", "1.1.1", "1.1.2", "2.0"]
    assert versions("'>=2.0rc1'")["axes"]["lib"] == ["2.0rc1", "2.0"]
    assert versions("{ step = 'minor' }")["axes"]["lib"] == ["1.0.post1", "1.1.1", "2.0"]
    assert versions("[2, 1.1]")["yanked"] == {"lib": ["1.1.2"]}
    assert not any((project.cache / "vbisect-cache-v1/environments").iterdir())


def test_find_links_falls_back_to_today_and_notices_a_rebuilt_wheel(project):
    project.set_up()
    project.write("wheels/" + wheels.wheel("lib", "1.0")[0], wheels.wheel("lib", "1.0")[1])
    first = project.run("--no-index", "--find-links", "wheels")
    project.write("wheels/" + wheels.wheel("lib", "1.0")[0], wheels.wheel("lib", "1.0", "1 / 0")[1])

    assert (first.picture, first.report["resolve"]) == (".", "today")
    assert "no upload times" in first.report["notes"][0]
    assert project.run("--no-index", "--find-links", "wheels").picture == "F"


def test_a_wheel_that_the_index_replaced_is_fetched_again(index, project):
    index.publish("lib", "1.0")
    project.set_up()
    assert project.run().picture == "."
    del index.projects["lib"]
    index.publish("lib", "1.0", "1 / 0")

    assert project.run("--refresh").picture == "F"


def test_the_index_of_pips_configuration_is_used(index, project):
    index.series("lib", ".A")
    project.set_up()
    del project.variables["UV_DEFAULT_INDEX"]
    settings = project.write("pip.conf", f"[global]\nindex-url = {index.url}\n")

    assert project.run(env={"PIP_CONFIG_FILE": str(settings), "UV_NO_CONFIG": "1"}).picture == ".F"


@pytest.mark.lengthy
def test_a_second_call_only_confirms_and_any_change_runs_all_again(index, project):
    index.series("lib", ".A", requires=["dep"])
    index.series("dep", ".")
    project.set_up(settings="resolve = 'today'")
    first, again = project.run(), project.run(env={"TERM_SESSION_ID": "another", "COLUMNS": "99"})

    assert (again.runs, again.report["stats"]["reused"]) == (2, first.runs)
    assert (again.picture, again.report["boundaries"]) == (first.picture, first.report["boundaries"])
    assert project.run("--offline").runs == 2
    for flags, env in [(["--", "-x"], {}), (["--env", "A=1"], {}), ([], {"A": "2"}), (["--rerun"], {})]:
        assert project.run(*flags, env=env).runs == first.runs
    index.publish("dep", "2.0")
    assert project.run("--refresh").runs == first.runs
    project.write("repro.py", "import lib  # edited")
    assert project.run().runs == first.runs


def test_a_raised_limit_voids_only_the_runs_that_it_had_stopped(index, project):
    index.publish("lib", "1.0")
    index.publish("lib", "2.0", "import time; time.sleep(2)")
    project.set_up()
    assert project.run("-P", "lib==1.0", "--timeout", "50").picture == "."

    assert project.run("-P", "lib==2.0", "--timeout", "0.5").picture == "T"
    raised = project.run("--timeout", "60")
    assert (raised.picture, raised.report["stats"]["reused"]) == ("..", 1)
    assert project.run("-P", "lib==2.0", "--timeout", "0.5").picture == "T"


def test_max_runs_is_inconclusive_and_the_next_call_goes_on(index, project):
    index.series("lib", ".....AAA")
    project.set_up()

    cut = project.run("--max-runs", "2")

    assert (cut.code, cut.runs, cut.report["complete"], cut.picture) == (3, 2, False, ".______F")
    assert project.run().report["stats"]["reused"] == 2


def test_ctrl_c_prints_what_is_known_and_the_same_command_resumes(index, project):
    index.series("lib", "..AAA")
    waiting, go = project.shared("waiting"), project.shared("go")
    project.set_up(repro=f"""
        import importlib.metadata, os, time
        if importlib.metadata.version("lib") not in ("1.0", "5.0") and not os.path.exists({str(go)!r}):
            open({str(waiting)!r}, "w").close()
            time.sleep(600)
        import lib
    """)  # fmt: skip
    process = project.start(
        "run",
        "matrix.toml",
        "repro.py",
        "--format",
        "json",
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # a background job inherits it as ignored
    wait_until(waiting.exists)
    os.killpg(process.pid, signal.SIGINT)
    stopped = finish(process)
    go.touch()

    resumed = project.run()

    assert (stopped.code, stopped.picture, stopped.report["complete"]) == (130, ".___F", False)
    assert (resumed.picture, resumed.report["stats"]["reused"]) == ("..FFF", 2)


def test_a_known_bad_cell_that_passes_is_inconclusive(index, project):
    index.series("lib", "...A")
    project.set_up(settings="known-bad = { lib = '2.0' }")

    assert (project.run().code, project.run().picture) == (3, "_.__")
    assert project.run("--known-bad", "lib==4.0").code == 0


@pytest.mark.parametrize(
    ("packages", "repro", "where", "cause"),
    [
        ("lbi = '*'", "", "matrix.toml:4", "no package `lbi`"),
        ("lib = '>=9'", "", "matrix.toml:4", "releases run from 1.0 to 2.0"),
        ("lib = '1.5'", "", "matrix.toml:4", "nearest releases are 1.0, 2.0"),
        ("lib = '*'", "import lib\nprint 'x'", "repro.py:2", "cannot parse it"),
        ("", "", "matrix.toml", "no packages"),
    ],
)
def test_bad_input_is_refused_before_anything_is_installed(index, project, packages, repro, where, cause):
    index.series("lib", "..")
    project.set_up(packages, repro=repro)

    result = project.run()

    assert (result.code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"error: {where}: ") and cause in result.stderr and "hint: " in result.stderr
    assert not any("/files/" in path for path in index.requests)


def test_slips_on_the_command_line_get_a_hint(project):
    project.set_up()

    for words, hint in [
        (["run", "matrix.toml", "repor.py"], "did you mean `repro.py`"),
        (["run", "matrix.toml", "repro.py", "--quik"], "did you mean `--quick`"),
        (["rnu"], "did you mean `vbisect run`"),
        (["run", "matrix.toml"], "name a script"),
        (["run", "matrix.toml", "repro.py", "-o", "out.pdf"], ".json"),
    ]:
        result = project.vbisect(*words)
        assert result.code == 2 and hint in result.stderr


def test_the_api_does_the_same_job(index, project, capfd):
    index.series("lib", "..A")
    script = project.write("repro.py", "import lib")
    matrix = {"python": PYTHON, "packages": {"lib": "*"}}

    findings = vbisect.run(matrix, script, default_index=index.url, cache_dir=project.cache)

    assert [(b.change, b.after) for b in findings.boundaries] == [("breaks", {"lib": "3.0"})]
    assert "lib<3.0" in vbisect.render(findings)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(vbisect.InputError):
        vbisect.run({"pakages": {}}, script)
