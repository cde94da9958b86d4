"""Each kind of result becomes findings, whether its command finished or was stopped."""

from dataclasses import replace

import pytest

from tests.support.fake_probe import World
from vbisect.bisection.ends import check_ends
from vbisect.bisection.known_failures import SuiteBaseline
from vbisect.bisection.matrix_search import SearchResult
from vbisect.bisection.scanning import line, scan
from vbisect.blame.causes import CauseAnalysis
from vbisect.blame.narrowing import Cause
from vbisect.commands.assembly.assemble import Ending, assemble
from vbisect.commands.results import (
    BlameResult,
    BoundsResult,
    CommitsResult,
    PinResult,
    ShowResult,
    TriageResult,
    VerifyResult,
)
from vbisect.model.environment import Environment
from vbisect.model.findings import Bound, Culprit, FileReview, Stats, Trial
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Matrix
from vbisect.planning.plan import Plan
from vbisect.search.labelled_grid import LabelledGrid
from vbisect.triage.reading.symptom import Draft

MARKERS = (("platform_system", "Linux"), ("platform_machine", "x86_64"), ("sys_platform", "linux"))
PYTHON = Interpreter("/python", "3.12.0", "3.12.0", "cp312", ("any",), MARKERS)
VERSIONS = ["1", "2", "3", "4"]
ADVICE = (("lib<3",),)
CULPRIT = Culprit("lib", "2", "3", attributed=True)
TRIAL = Trial(("lib<3",), "3.12", {"lib": "2"}, "pass")
REPOSITORY = "https://example.org/lib"
HINTS = (("time", "lib 2 passes, but is slow"),)


def environment(lib):
    """Return an environment with this version of the one package."""
    return Environment(PYTHON, {"lib": lib}, {"lib": lib})


def breaks_at_three(versions):
    """Return the error of the repro, if it has one with these versions."""
    if versions["lib"] >= "3":
        return "ValueError: the bug"
    return ""


def new_probe():
    """Return a probe on a package that breaks at its third release."""
    return World({"lib": " ".join(VERSIONS)}, breaks_at_three).probe


def observe(version):
    """Return what the repro shows with one version."""
    return new_probe().observe(environment(lib=version))


def plan_of(versions):
    """Return a plan with these versions on its one axis."""
    releases = World({"lib": " ".join(versions)}, breaks_at_three).installable("lib")
    grid = LabelledGrid({"lib": versions})
    return Plan(Matrix(), {"lib": releases}, {"3.12": PYTHON}, "era", "", ["planned"], labelled_grid=grid)


def run_result():
    """Return a finished search of all versions."""
    probe = new_probe()
    search = scan(probe, line("lib", VERSIONS, lambda version: environment(lib=version), ""))
    links = {"lib": {"source": REPOSITORY}}
    return SearchResult(plan_of(VERSIONS), probe.repro, search, advice=ADVICE, links=links, next_steps=("go on",))


def show_result():
    """Return the first cell that fails."""
    return ShowResult(plan_of(["3"]), new_probe().repro, observe("3"))


def pin_result():
    """Return a tested pin, and a file that lacks it."""
    return PinResult(run_result(), ADVICE, True, (TRIAL,), FileReview("requirements.txt", {"lib": "3"}))


def verify_result():
    """Return a candidate that fixes the last cell."""
    return VerifyResult(run_result(), "lib", "5", {(3,): observe("1")}, verdict="fixed")


def blame_result(*causes):
    """Return a blame between the first version and the last, by default with one cause whose releases were searched."""
    probe = new_probe()
    ends = check_ends(probe, environment(lib="1"), environment(lib="4"))
    causes = causes or (Cause((CULPRIT,), frozenset({"lib"}), ends.bad, run_result()),)
    analysis = CauseAnalysis(causes, advice=ADVICE, trials=(TRIAL,))
    names = {"good": "/locks/good.txt", "bad": "bad.txt"}
    return BlameResult(probe.repro, ends, ("of the sides",), names, analysis, SuiteBaseline(probe, ends.good))


def bounds_result():
    """Return one lower bound that does not hold."""
    rows = (Bound("lib", "1", "2", False),)
    return BoundsResult(new_probe().repro, observe("2"), (), frozenset({"test_b", "test_a"}), rows, pythons=(PYTHON,))


def commits_result():
    """Return a search in which the versions stand in for commits."""
    probe = new_probe()
    ends = check_ends(probe, environment(lib="1"), environment(lib="4"))
    search = scan(probe, line("commit", VERSIONS, lambda commit: environment(lib=commit), ""))
    return CommitsResult(probe.repro, ends, (), search, {search.state.edges[0]: (CULPRIT,)}, advice=ADVICE)


def triage_result():
    """Return a report that was taken all the way to a pin."""
    draft = Draft("import lib", mends=("added an import",))
    return TriageResult(
        ("read",), folder="repro", draft=draft, pinned=pin_result(), seen=observe("4"), culprits=(CULPRIT,)
    )


def findings_of(result, *invocation, stopped=""):
    """Return the findings of a call with these words after `vbisect`."""
    return assemble(result, Ending(Stats(7, 0), {"uv": "1"}, invocation=invocation, stopped=stopped))


def outcomes_of(findings):
    """Return the outcome of each cell, in order."""
    return [cell.outcome for cell in findings.cells]


def test_a_plan_has_only_unknown_cells():
    findings = findings_of(plan_of(VERSIONS))

    assert (findings.job, findings.complete, findings.repro) == ("plan", False, "")
    assert outcomes_of(findings) == ["unknown"] * 4


def test_a_run_has_its_boundary_and_untested_advice():
    findings = findings_of(run_result())

    assert (findings.job, findings.complete, findings.stats.runs) == ("run", True, 7)
    assert outcomes_of(findings) == ["pass", "pass", "fail", "fail"]
    assert [boundary.after for boundary in findings.boundaries] == [{"lib": "3"}]
    assert (findings.advice, findings.advice_tested) == (ADVICE, False)


def test_show_has_the_output_of_its_cell():
    findings = findings_of(show_result())

    assert (findings.job, findings.inconclusive) == ("show", "")
    assert [cell.detail.output for cell in findings.cells] == ["ValueError: the bug"]


def test_show_has_no_answer_at_a_hole():
    assert findings_of(replace(show_result(), seen=None)).inconclusive == "it cannot run"


def test_a_pin_has_its_trials_and_its_file():
    findings = findings_of(pin_result())

    assert (findings.job, findings.advice, findings.advice_tested) == ("pin", ADVICE, True)
    assert (findings.trials, findings.file.failing) == ((TRIAL,), {"lib": "3"})


def test_verify_compares_each_cell_without_and_with_the_candidate():
    findings = findings_of(verify_result())

    (comparison,) = findings.verification.cells
    assert (findings.job, findings.verification.verdict, findings.advice) == ("verify", "fixed", ())
    assert (comparison.before.versions, comparison.before.outcome) == ({"lib": "4"}, "fail")
    assert (comparison.after.versions, comparison.after.outcome) == ({"lib": "5"}, "pass")


def test_verify_has_no_verdict_until_the_candidate_has_run():
    assert findings_of(VerifyResult(run_result()), stopped="interrupted").verification is None


def test_a_blame_with_one_cause_shows_its_releases():
    findings = findings_of(blame_result())

    assert (findings.job, findings.axes, findings.culprits) == ("blame", {"lib": tuple(VERSIONS)}, (CULPRIT,))
    assert (findings.notes, findings.next_steps) == (("of the sides",), ("go on",))
    assert (findings.sides, findings.advice_tested) == ({"good": "good.txt", "bad": "bad.txt"}, True)


def test_a_blame_with_several_causes_shows_the_sides_and_what_each_broke():
    unproven = Culprit("other", "1", "2", attributed=False)
    causes = [Cause((culprit,), frozenset({culprit.name}), observe("4")) for culprit in (CULPRIT, unproven)]

    findings = findings_of(blame_result(*causes))

    assert (findings.axes, outcomes_of(findings)) == ({"side": ("good", "bad")}, ["pass", "fail"])
    assert [culprit.signature for culprit in findings.culprits] == [observe("4").message] * 2
    assert [boundary.attributed for boundary in findings.boundaries] == [False]
    assert "unproven" in findings.warnings[0]


def test_pins_on_the_tools_of_a_build_are_no_advice():
    of_blame = replace(blame_result(), is_build=True)
    of_triage = replace(triage_result(), draft=Draft("", archive="lib-3.tar.gz"))

    for result in (of_blame, of_triage):
        findings = findings_of(result)
        assert (findings.build_constraints, findings.advice, findings.trials) == (("lib<3",), (), ())
        assert findings_of(result, stopped="interrupted").build_constraints == ()


def test_bounds_has_rows_and_no_grid():
    findings = findings_of(bounds_result())

    assert (findings.job, findings.cells, findings.already_failing) == ("bounds", (), ("test_a", "test_b"))
    assert [bound.holds for bound in findings.bounds] == [False]


def test_commits_has_a_boundary_at_its_culprit():
    findings = findings_of(commits_result())

    assert (findings.job, findings.axes, findings.advice) == ("commits", {"commit": tuple(VERSIONS)}, ADVICE)
    assert [boundary.culprits for boundary in findings.boundaries] == [(CULPRIT,)]


def test_commits_shows_the_two_ends_until_the_search_begins():
    findings = findings_of(replace(commits_result(), search=None, culprits={}), stopped="interrupted")

    assert (findings.axes, outcomes_of(findings)) == ({"side": ("good", "bad")}, ["pass", "fail"])


def test_triage_has_the_failure_and_offers_the_repository():
    findings = findings_of(triage_result(), "triage", "report.md")

    assert (findings.job, findings.script, findings.notes) == ("triage", "import lib", ("read", "planned"))
    assert (findings.triage.seen, findings.triage.seen_with) == (observe("4").message, {"lib": "4"})
    assert findings.next_steps == (f"vbisect triage report.md --repo {REPOSITORY}",)
    assert findings_of(triage_result(), "triage", "report.md", "--repo", "lib").next_steps == ()


def test_a_triage_that_only_drafts_is_incomplete():
    findings = findings_of(TriageResult((), folder="repro", python=PYTHON))

    assert (findings.complete, findings.cells, findings.triage.folder) == (False, (), "repro")
    assert findings.pythons == (PYTHON.full_version,)


def test_a_stopped_triage_names_no_culprit_but_a_stopped_blame_does():
    assert findings_of(triage_result(), stopped="interrupted").culprits == ()
    assert findings_of(blame_result(), stopped="interrupted").culprits == (CULPRIT,)


RESULTS = {
    "plan": lambda: plan_of(VERSIONS),
    "run": run_result,
    "show": show_result,
    "pin": pin_result,
    "verify": verify_result,
    "blame": blame_result,
    "bounds": bounds_result,
    "commits": commits_result,
    "triage": triage_result,
}


@pytest.mark.parametrize("job", RESULTS)
def test_an_interrupted_command_keeps_its_cells_and_gives_no_advice(job):
    result = RESULTS[job]()

    findings = findings_of(result, stopped="interrupted")

    assert (findings.job, findings.interrupted, findings.complete) == (job, True, False)
    assert (findings.advice, findings.advice_tested, findings.inconclusive) == ((), False, "")
    assert findings.cells == findings_of(result).cells


def test_running_out_of_runs_is_no_answer():
    findings = findings_of(run_result(), stopped="out of runs")

    assert (findings.interrupted, findings.complete, findings.advice) == (False, False, ())
    assert findings.inconclusive == "--max-runs ran out; the same command goes on"


def test_a_hint_becomes_a_note_and_a_command_without_local_flags():
    result = replace(run_result(), regression_hints=HINTS)

    findings = findings_of(result, "run", "-q", "-j", "2", "matrix.toml", "--", "pytest", "-q")

    assert findings.notes == ("planned", "lib 2 passes, but is slow; --compare time finds where that changed")
    assert findings.next_steps == ("go on", "vbisect run matrix.toml --compare time -- pytest -q")
    assert findings.invocation == "vbisect run matrix.toml -- pytest -q"
