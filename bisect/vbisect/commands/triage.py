"""`vbisect triage`: from the text of a bug report to the release at fault, and a tested pin."""

import dataclasses
import functools
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vbisect.bisection.matrix_search import investigate
from vbisect.bisection.reference import with_reference
from vbisect.commands.commits import commits
from vbisect.commands.pin import tested_today
from vbisect.commands.question import Question, comparing
from vbisect.commands.results import PinResult, TriageResult
from vbisect.commands.session import Session
from vbisect.errors import Inconclusive, InputError
from vbisect.execution.probe import Probe
from vbisect.formats.draft_mark import MATRIX, REPRO
from vbisect.formats.matrix import load_matrix
from vbisect.judges.observation import Observation
from vbisect.model.findings import Culprit
from vbisect.model.matrix import PYTHON, Matrix
from vbisect.model.options import Effort
from vbisect.model.repro import Script
from vbisect.planning.commit_builds import Range
from vbisect.planning.plan import Plan
from vbisect.triage.attachments import with_attachments
from vbisect.triage.axes import widened_to_the_fix
from vbisect.triage.broken_source import broken_source
from vbisect.triage.cell_finder import CellFinder
from vbisect.triage.contrast_search import Reproduced
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.files import Folder, isolated_folder
from vbisect.triage.later_pythons import first_passing, fix_on_a_later_python
from vbisect.triage.limits import with_limits
from vbisect.triage.matching import match_failure
from vbisect.triage.matrices import guessed_matrix, matrix_to_search
from vbisect.triage.misses import ASK_IF_RIGHT, NO_CODE, NO_PACKAGE, Refusal
from vbisect.triage.newest import try_newest
from vbisect.triage.plan import TriagePlan, build_draft_of, plan_triage
from vbisect.triage.reading.bug_report import BugReport
from vbisect.triage.reading.symptom import Draft, Symptom
from vbisect.triage.reported_change import reported_change
from vbisect.triage.reported_part import by_reported_output
from vbisect.triage.reproduction import Candidate, Miss, Reproduction
from vbisect.triage.written_drafts import can_write_drafts, written_drafts

_MOST_AUDITED = 25  # releases
_QUICK_SECONDS = 1  # of a run that is cheap to audit with
_MOST_MEMORY = 4 << 30
_PLACEHOLDER = "# The report has no code. Write what shows its bug here: it is to exit 0 when all is well.\n"


@dataclass(frozen=True)
class TriageOptions:
    """The report, and the flags that only `triage` has."""

    report: BugReport
    into: Path | None = None
    only_drafts: bool = False
    sandbox: bool = True  # what the matrix says, even where there is none to be had
    repository: str = ""
    attachments: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _DraftProbes:
    """Makes the question and the probe for any draft, each in a folder of its own."""

    user_question: Question
    session: Session
    suspects: Sequence[str]
    work_dir: Path

    def question(self, draft: Draft, matrix: Matrix) -> Question:
        """Return the user's question, with this draft for its repro and with this matrix."""
        repro = self.user_question.repro
        repro = replace(
            repro,
            command=("python", REPRO),
            script=Script(REPRO, draft.script.encode()),
            folder=str(isolated_folder(draft, self.work_dir)),
            outputs=(),
            timeout=matrix.timeout,
            compare=matrix.compare,
            max_memory=repro.max_memory or _MOST_MEMORY,
        )
        return dataclasses.replace(self.user_question, matrix=matrix, repro=repro)

    def probe(self, draft: Draft, matrix: Matrix) -> Probe:
        """Return a probe that runs this draft under this matrix's limits."""
        return self.question(draft, matrix).probe(self.suspects, self.session.runner, self.session.packages)


def triage(question: Question, session: Session, options: TriageOptions) -> Iterator[TriageResult]:
    """Yield the result repeatedly, each time with more: drafts, then the culprit, a tested pin, and the commit."""
    report = options.report
    if options.repository and not options.only_drafts:
        session.sources.repository(options.repository)  # a slip in it shows before the long work
    session.runner.listener.phase("Reading the report")
    notes: list[str] = []
    plan = plan_triage(report, question.matrix, session.catalog, session.pythons, notes)
    result = TriageResult(tuple(notes))
    if refusal := _why_unusable(plan, can_write=can_write_drafts(report) and not options.only_drafts):
        result = dataclasses.replace(result, inconclusive=refusal.reason, question=refusal.question)
    drafts = [with_attachments(draft, options.attachments) for draft in plan.drafts]
    plan = dataclasses.replace(plan, drafts=drafts)
    if not plan.cells:
        yield result
        return

    folder = Folder(options.into, plan.suspects[0].name, session.cache)
    with tempfile.TemporaryDirectory(prefix="vbisect-") as work_dir:
        probes = _DraftProbes(question, session, [suspect.name for suspect in plan.suspects], Path(work_dir))
        matrix = dataclasses.replace(question.matrix, sandbox=options.sandbox)

        def candidate(draft: Draft) -> Candidate:
            """Return a draft with its limits, and with the cells to try it in."""
            runner = DraftRunner(probes.probe, draft, with_limits(matrix, draft, report.symptom))
            return Candidate(runner, plan.cells_for(draft))

        first = candidate(next(iter(drafts), Draft(_PLACEHOLDER)))
        result = _write_guess(result, folder, first.runner, first.cells[0], plan, report.symptom)
        yield result
        if options.only_drafts or result.inconclusive:
            return

        finder = _cell_finder(report, plan, session, may_change_python=not matrix.python)
        written = written_drafts(report, candidate(Draft("")).runner, plan.cells, finder)
        attempt = Reproduction(report.symptom, finder).find(map(candidate, itertools.chain(drafts, written)))
        if isinstance(attempt, Reproduced):
            yield from _bisect(result, attempt, folder, probes, options, finder)
        elif attempt is None or (not drafts and not attempt.showed_bug and not attempt.contrast):
            yield dataclasses.replace(result, inconclusive=NO_CODE.reason, question=NO_CODE.question)
        else:
            result = _write_guess(result, folder, attempt.runner, attempt.cell, plan, report.symptom)
            yield _with_broken_source(result, attempt, session, report.symptom) or _with_miss(result, attempt)


def _with_miss(result: TriageResult, miss: Miss) -> TriageResult:
    """Return the result with no answer: with why, with what was run, and with what to ask the reporter."""
    cells = filter(None, [miss.contrast, miss.cell])
    attempts = tuple((tuple(cell.axes), miss.runner.observe(cell)) for cell in cells)
    return dataclasses.replace(result, inconclusive=miss.reason, question=miss.question, attempts=attempts)


def _with_broken_source(result: TriageResult, miss: Miss, session: Session, symptom: Symptom) -> TriageResult | None:
    """Return the result with the release at which a package's own source stopped building, or None."""
    reported = miss.runner.draft.builds
    match = match_failure(symptom, miss.runner.observe(miss.cell))
    if not (reported and match and miss.showed_bug):
        return None
    releases = [
        release
        for release in session.catalog.releases(reported.name)
        if release == reported
        or (not release.version.is_prerelease and not all(file.is_wheel for file in release.files))
    ]
    runner = miss.runner.with_keys(match=match.pattern)
    draft_of = functools.partial(build_draft_of, session.catalog)
    broken = broken_source(runner, miss.cell.python, reported, releases, draft_of)
    if broken is None:
        return None
    return dataclasses.replace(result, culprits=(broken.culprit,), seen=broken.seen)


def _why_unusable(plan: TriagePlan, *, can_write: bool) -> Refusal | None:
    """Return why there is nothing to run, or None if there is something."""
    if not plan.suspects:
        return NO_PACKAGE
    if not plan.drafts and not can_write:
        return NO_CODE
    return None


def _cell_finder(report: BugReport, plan: TriagePlan, session: Session, *, may_change_python: bool) -> CellFinder:
    """Return what proposes cells for this report."""
    suspects = {suspect.name: suspect for suspect in plan.suspects}
    listed = {name: mention.claims[-1].version for name, mention in report.packages.items() if mention.claims}
    python_for = functools.partial(session.pythons.nearest_for, policy=session.packages.settings.policy)
    pythons = []
    if may_change_python:
        pythons = session.pythons.installed()
    is_day_stated = report.day is not None
    return CellFinder(
        suspects, report.pointed_to, listed, python_for, plan.day, pythons, report.blames_python, is_day_stated
    )


def _write_guess(
    result: TriageResult, folder: Folder, best: DraftRunner, cell: DraftCell, plan: TriagePlan, symptom: Symptom
) -> TriageResult:
    """Write all drafts and a guessed matrix for the user to go on from, and return the result with them."""
    suspect = next(suspect for suspect in plan.suspects if suspect.name in cell.axes)
    matrix_text = guessed_matrix(best, cell, suspect, symptom)
    # A repair adds lines at the start of a draft.
    others = [draft for draft in plan.drafts if not best.draft.script.endswith(draft.script)]
    folder.write(matrix_text, [best.draft, *others])
    return dataclasses.replace(
        result, folder=str(folder.path), matrix=matrix_text, draft=best.draft, python=cell.python, others=len(others)
    )


def _bisect(
    result: TriageResult,
    reproduced: Reproduced,
    folder: Folder,
    probes: _DraftProbes,
    options: TriageOptions,
    finder: CellFinder,
) -> Iterator[TriageResult]:
    """Write the draft that shows the bug and its matrix, then yield the result as the search of that matrix goes on."""
    runner = reproduced.runner
    probe = with_reference(runner.probe, runner.matrix, reproduced.good.request) or runner.probe
    probe.listener.phase("Choosing what to search")
    reproduced = widened_to_the_fix(probe, reproduced)
    matrix_text = matrix_to_search(probe, reproduced, finder.pythons)
    folder.write(matrix_text, [runner.draft])
    result = dataclasses.replace(result, matrix=matrix_text, draft=runner.draft, others=0)

    matrix = load_matrix(folder.path / MATRIX, trusts_drafts=not options.sandbox)
    question = probes.question(runner.draft, matrix)
    steps = _find_release(result, question, probes.session, probes.probe(runner.draft, matrix), reproduced, finder)
    for result in steps:
        yield result
    if options.repository and result.culprits and result.culprits[0].name != PYTHON:
        yield from _find_commit(result, question, probes.session, options.repository, reproduced.bad)


def _find_release(
    result: TriageResult, question: Question, session: Session, probe: Probe, reproduced: Reproduced, finder: CellFinder
) -> Iterator[TriageResult]:
    """Yield the result with each step of the search, then with the culprits, the newest release, and a tested pin."""
    plan = session.planner.plan(question.matrix, probe.repro)
    probe = comparing(probe, session.planner, plan)
    bad = reproduced.bad
    if question.matrix.compare == "output":
        sides = probe.observe(reproduced.good.request), probe.observe(bad.request)
        probe = probe.with_judge(by_reported_output(probe.judge, *sides, question.matrix.match))
    for searched in investigate(probe, plan, _effort_for(plan, question.effort, probe.observe(bad.request))):
        result = dataclasses.replace(result, pinned=PinResult(searched))
        yield result

    failure = None
    culprits: tuple[Culprit, ...] = ()
    if plan.known_bad:
        failure = searched.search.observations.get(plan.known_bad)
        if failure and failure.is_wanted_failure:
            culprits = reported_change(probe, searched, plan.known_bad)
    if searched.inconclusive or not (culprits and failure):
        reason = searched.inconclusive or "the bug showed, but the search found no release at which it begins or ends"
        yield dataclasses.replace(result, inconclusive=reason)
        return
    result = dataclasses.replace(result, culprits=culprits, seen=failure)
    if reproduced.instead:
        shown = ((tuple(bad.axes), reproduced.instead),)
        result = dataclasses.replace(result, is_only_different=True, attempts=shown, question=ASK_IF_RIGHT)
    yield result

    probe = probe.with_passes(searched.search.state.passes_needed)
    probe.listener.phase("Trying the newest release")
    newest = try_newest(probe, bad, failure, culprits, finder.python_for)
    result = dataclasses.replace(result, newest=newest.trial, persists=newest.persists)
    yield result
    if reproduced.instead:  # nothing says that the other output is worth a pin
        return
    probe.listener.phase("Testing the pin with today's releases")
    result = dataclasses.replace(result, pinned=tested_today(probe, searched))
    yield result
    if finder.pythons and not newest.persists and newest.trial.python != bad.python.full_version:
        yield _with_later_fix(result, probe, bad, finder)


def _effort_for(plan: Plan, asked: Effort, seen: Observation) -> Effort:
    """Return how hard to search. The report has shown where its bug is, so only a cheap audit is worth it."""
    if asked != "audit":
        return asked
    if not (seen.environment and seen.run):
        return "quick"
    is_costly = seen.environment.built or seen.environment.python.series < (3, 6) or seen.run.seconds > _QUICK_SECONDS
    if len(plan.axes) == 1 and plan.labelled_grid.runnable.bit_count() <= _MOST_AUDITED and not is_costly:
        return "lean"
    return "quick"


def _with_later_fix(result: TriageResult, probe: Probe, bad: DraftCell, finder: CellFinder) -> TriageResult:
    """Return the result with the release that mends the bug, if that is one which needs a later Python."""
    culprit, *others = result.culprits
    if culprit.recovers or culprit.change or culprit.name != next(iter(bad.axes)):
        return result
    probe.listener.phase("Following it to later Pythons")
    cells = fix_on_a_later_python(probe, bad, finder.python_for)
    if cells is None or not (fix := first_passing(probe, *cells)):
        return result
    note = f"{fix} does not install on Python {bad.python.short_version}; it ran on {cells[1].python.short_version}"
    culprits = (replace(culprit, recovers=fix.label), *others)
    return dataclasses.replace(result, culprits=culprits, notes=(*result.notes, note))


def _find_commit(
    result: TriageResult, question: Question, session: Session, repository: str, bad: DraftCell
) -> Iterator[TriageResult]:
    """Yield the result as the commits between the culprit's two releases are searched, and at last with the commit.

    If this goes wrong, the answer so far stands, with a warning.
    """
    culprit = result.culprits[0]
    before = culprit.before or ""
    after = culprit.after or ""
    release = next(release for release in session.catalog.releases(culprit.name) if release.label in (before, after))
    needs = bad.varying(release).needs
    matrix = dataclasses.replace(question.matrix, packages=(), known_good={}, known_bad={}, needs=needs)
    commit_range = Range(repository, before, after)
    if culprit.change:  # it is a fix, so the later end is the good one
        commit_range = Range(repository, after, before)
    try:
        for step in commits(dataclasses.replace(question, matrix=matrix), session, commit_range):
            searched = step
            yield result
    except (InputError, Inconclusive) as error:
        yield dataclasses.replace(result, warnings=(f"no commit was found: {error}",))
        return

    change = culprit.change or "breaks"
    all_commits = itertools.chain.from_iterable(searched.culprits.values())
    fitting = [commit for commit in all_commits if commit.change == change and commit.name == culprit.name]
    if fitting:
        yield dataclasses.replace(result, culprits=(*result.culprits, fitting[-1]), warnings=())
    else:
        why = searched.ends.inconclusive or f"no commit of that repository {change} it; the culprit is {culprit.name}"
        yield dataclasses.replace(result, warnings=(f"no commit was found: {why}",))
