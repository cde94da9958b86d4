"""Which draft and which two releases reproduce a report, with a function in place of each run."""

from tests.support.fake_probe import PYTHON, World
from vbisect.execution.probe import Probe
from vbisect.judges.exit_status import ExitStatus
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Repro, Script
from vbisect.triage.cell_finder import CellFinder
from vbisect.triage.contrast_search import Reproduced
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.reading.symptom import Draft, Error, Symptom, spaced
from vbisect.triage.reproduction import Candidate, Miss, Reproduction
from vbisect.triage.suspect import Suspect

RELEASES = {"lib": "1.0 2.0 3.0 4.0 5.0", "dep": "1.0 2.0 3.0"}
DRAFT = Draft("import lib\nlib.load('')\n", needs=("lib",))
SYMPTOM = Symptom(errors=(Error("ValueError", "cannot load an empty text"),))


def traceback(error):
    """Return what Python prints when that error ends a script."""
    return f'Traceback (most recent call last):\n  File "repro.py", line 2, in <module>\n    go()\n{error}\n'


REPORTED = traceback("ValueError: cannot load an empty text")
UNRELATED = traceback("OSError: the disk is asleep")


class DraftWorld(World):
    """A world with several scripts. `stderr_of(script, versions)` is what a run fails with, if it does."""

    def __init__(self, stderr_of):
        super().__init__(RELEASES, lambda versions: stderr_of(self._script, versions))
        self._script = ""
        self._runs_by_script = {}
        self.tried = []  # each release of lib that was run, in order

    def observe(self, environment, repro, judge, is_enough, **manner):
        """Return what the repro's script shows. Each script has runs of its own."""
        self._script = repro.script.content.decode()
        self._runs = self._runs_by_script.setdefault(self._script, {})
        if not self._runs.get((environment.key, repro.tests, repro.excused)):
            self.tried.append(environment.packages["lib"])
        return super().observe(environment, repro, judge, is_enough, **manner)

    def make_probe(self, draft, matrix):
        """Return a probe that runs the draft in this world."""
        repro = Repro(("python", "repro.py"), script=Script("repro.py", draft.script.encode()))
        return Probe(repro, ExitStatus(repro, matrix.match), self, self, matrix.repeat)

    def find(self, *, bad, good="", drafts=(DRAFT,), symptom=SYMPTOM, pointed_to=()):
        """Return what comes of a report that calls these releases of lib bad and good."""
        suspect = Suspect("lib", self.installable("lib"))
        suspect.bad = [self.probe.release("lib", label) for label in bad.split()]
        suspect.good = [self.probe.release("lib", label) for label in good.split()]
        finder = CellFinder({"lib": suspect}, pointed_to, {}, lambda releases, python: python)
        runners = [DraftRunner(self.make_probe, draft, Matrix()) for draft in drafts]
        cells = [DraftCell(PYTHON, {"lib": release}, {}) for release in suspect.bad]
        return Reproduction(symptom, finder).find(Candidate(runner, cells) for runner in runners)


def failing_in(labels, stderr=REPORTED):
    """Return a world in which every script fails with these releases of lib."""
    failures = dict.fromkeys(labels.split(), stderr)
    return DraftWorld(lambda script, versions: failures.get(versions["lib"]))


def good_and_bad(result):
    """Return the two cells of a reproduction, as text."""
    assert isinstance(result, Reproduced), result.reason
    return str(result.good), str(result.bad)


def test_the_release_that_is_said_to_work_is_tried_first():
    world = failing_in("4.0 5.0")

    result = world.find(bad="4.0", good="1.0")

    assert good_and_bad(result) == ("lib 1.0", "lib 4.0")
    assert world.tried == ["4.0", "1.0"]
    assert result.runner.matrix.match == "ValueError: cannot load an empty text"


def test_with_no_good_release_it_goes_back_until_one_passes():
    assert good_and_bad(failing_in("3.0 4.0 5.0").find(bad="4.0")) == ("lib 2.0", "lib 4.0")


def test_a_bug_that_was_always_there_is_contrasted_with_its_fix():
    assert good_and_bad(failing_in("1.0 2.0 3.0 4.0").find(bad="2.0")) == ("lib 5.0", "lib 2.0")


def test_a_failure_in_every_release_is_no_reproduction():
    miss = failing_in(RELEASES["lib"]).find(bad="4.0")

    assert miss.showed_bug
    assert "but no release that was tried passes" in miss.reason


def test_another_failure_than_the_reported_one_is_no_reproduction():
    miss = failing_in("4.0", UNRELATED).find(bad="4.0", good="3.0")

    assert not miss.showed_bug
    assert "not in a way that the report describes" in miss.reason


def test_a_draft_that_passes_everywhere_is_no_reproduction():
    assert "does not show what the report describes" in failing_in("").find(bad="4.0").reason


def test_a_later_draft_is_tried_when_the_first_shows_nothing():
    second = Draft("import lib\nlib.load_all('')\n", needs=("lib",))
    world = DraftWorld(lambda script, versions: {(second.script, "4.0"): REPORTED}.get((script, versions["lib"])))

    assert world.find(bad="4.0", drafts=[DRAFT, second]).runner.draft == second


def test_of_several_misses_the_one_that_showed_the_bug_is_told():
    second = Draft("import lib\nlib.load_all('')\n", needs=("lib",))
    world = DraftWorld(lambda script, versions: {second.script: REPORTED}.get(script, UNRELATED))

    miss = world.find(bad="4.0", drafts=[DRAFT, second])

    assert isinstance(miss, Miss)
    assert miss.runner.draft == second


def test_a_draft_that_needs_the_network_is_not_tried_with_other_releases():
    world = failing_in(RELEASES["lib"], traceback("OSError: Network is unreachable"))

    assert "needs the network" in world.find(bad="4.0 3.0").reason
    assert world.tried == ["4.0"]


def test_a_package_that_a_run_lacks_is_added():
    def stderr_of(script, versions):
        if "dep" not in versions:
            return traceback("ModuleNotFoundError: No module named 'dep'")
        return {"4.0": REPORTED}.get(versions["lib"])

    result = DraftWorld(stderr_of).find(bad="4.0")

    assert good_and_bad(result) == ("lib 3.0", "lib 4.0")
    assert "dep" in result.bad.installs


def test_where_the_reported_cell_passes_a_dependency_in_the_traceback_is_varied():
    world = DraftWorld(lambda script, versions: {"1.0": REPORTED}.get(versions["dep"]))
    draft = DRAFT.needing("dep")

    result = world.find(bad="4.0", drafts=[draft], pointed_to=["dep"])

    assert good_and_bad(result) == ("lib 4.0 with dep 3.0", "lib 4.0 with dep 1.0")


def test_a_command_that_stops_complaining_is_not_fixed_but_one_that_stops_raising_is():
    command = Draft("run('lib a.py')\n", needs=("lib",), fallback=Draft("ignore('lib a.py')\n", needs=("lib",)))
    complaint = "error: this line is far too long"
    quoting = Symptom(text=spaced(complaint), headline=frozenset({"hang"}))

    silenced = failing_in("1.0 2.0 3.0 4.0", complaint).find(bad="2.0", drafts=[command], symptom=quoting)
    fixed = failing_in("1.0 2.0 3.0 4.0").find(bad="2.0", drafts=[command])

    assert isinstance(silenced, Miss) and silenced.showed_bug
    assert good_and_bad(fixed) == ("lib 5.0", "lib 2.0")
