"""The findings of `triage`."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from vbisect.commands.assembly.common import LONGEST_SCRIPT, empty_findings, with_warning
from vbisect.commands.assembly.matrix import pin_findings
from vbisect.commands.results import TriageResult
from vbisect.judges.observation import Observation
from vbisect.model.findings import Attempt, Findings, Triage
from vbisect.model.matrix import PYTHON
from vbisect.triage.reading.symptom import Draft

_LONGEST_DRAFT = 5 * LONGEST_SCRIPT
_LONGEST_QUOTE = 300
_MOST_LINES = 8
_ENDINGS = {"pass": "runs to its end", "crash": "crashes", "timeout": "does not end"}


def triage_findings(result: TriageResult) -> Findings:
    """Return the findings of `triage`: what became of the report and, if it got that far, the search and its pin."""
    findings = _findings_so_far(result)
    draft = result.draft
    if draft and draft.archive and result.pinned:  # the pins are then on the tools that build it
        constraints = next(iter(findings.advice), ())
        findings = replace(findings, build_constraints=constraints, advice=(), advice_tested=False, trials=())
    culprits = result.culprits
    if result.is_only_different:
        culprits = tuple(replace(culprit, change="changes") for culprit in culprits)
        findings = replace(findings, advice=(), advice_tested=False, trials=(), next_steps=())
    script = ""
    if draft and len(draft.script) <= _LONGEST_DRAFT:
        script = draft.script
    return replace(
        findings,
        job="triage",
        triage=_triage_record(result, findings.axes),
        script=script,
        culprits=culprits,
        notes=(*result.notes, *findings.notes),
        warnings=(*result.warnings, *findings.warnings),
        inconclusive=result.inconclusive,
    )


def culprit_repository(result: TriageResult) -> str:
    """Return the address of the sole culprit's repository, or "" if there is none in which to look for the commit."""
    if not result.pinned or len(result.culprits) != 1 or result.culprits[0].name == PYTHON:
        return ""
    if result.draft and result.draft.archive:
        return ""
    links = result.pinned.searched.links.get(result.culprits[0].name, {})
    return links.get("source", "")


def _findings_so_far(result: TriageResult) -> Findings:
    """Return the findings of the search and its pin or, if there was no search, incomplete ones with no cells."""
    if result.pinned:
        findings = pin_findings(result.pinned)
        if result.pinned.inconclusive:
            return with_warning(findings, result.pinned.inconclusive)
        return findings
    findings = replace(empty_findings(), complete=bool(result.culprits))
    if result.python:
        return replace(findings, platform=result.python.platform, pythons=(result.python.full_version,))
    return findings


def _triage_record(result: TriageResult, axes: Iterable[str]) -> Triage:
    """Return what became of the report: its failure as it showed here, and what was drafted."""
    message = ""
    versions = {}
    if failure := result.seen:
        assert failure.environment
        installed = failure.packages | {PYTHON: failure.environment.python.short_version}
        versions = {name: installed[name] for name in axes}
        message = failure.message
        if result.draft and result.draft.builds and not result.pinned:
            versions = {result.draft.builds.name: result.draft.builds.label}
        if result.pinned:
            message = _message_as_reported(failure, result.pinned.searched.plan.matrix.match)
    draft = result.draft or Draft("")
    attempts = tuple(_attempt(names, observation) for names, observation in result.attempts if observation.run)
    return Triage(
        seen=message,
        seen_with=versions,
        mends=draft.mends,
        origin=draft.origin,
        folder=result.folder,
        matrix=result.matrix,
        other_drafts=result.others,
        newest=result.newest,
        persists=result.persists,
        attempts=attempts,
        reply=_reply(attempts, result.question),
    )


def _attempt(names: Iterable[str], observation: Observation) -> Attempt:
    """Return the record of a run that led to no answer."""
    assert observation.environment and observation.run
    run = observation.run
    lines = [line[:_LONGEST_QUOTE] for line in (run.stdout + run.stderr).strip().splitlines()]
    versions = {name: observation.packages[name] for name in names}
    python = observation.environment.python.short_version
    return Attempt(versions, python, observation.outcome.kind, "\n".join(lines[-_MOST_LINES:]), run.seconds)


def _reply(attempts: Sequence[Attempt], question: str) -> str:
    """Return a comment for the reporter: what was run, and what is missing. It is empty if there is nothing to ask."""
    if not attempts:
        return question
    results = []
    for attempt in attempts:
        releases = " and ".join(f"{name} {version}" for name, version in attempt.versions.items())
        last_line = attempt.output.rpartition("\n")[2].replace("`", "'")
        ending = _ENDINGS.get(attempt.outcome, "fails")
        if last_line:
            ending += f", and its last line is `{last_line}`"
        results.append(f"With {releases} on Python {attempt.python}, my script {ending}.")
    return " ".join([*results, question])


def _message_as_reported(failure: Observation, pattern: str) -> str:
    """Return the failure's message or, if the report quotes another line of its output, that line."""
    if failure.measurement or failure.outcome.kind != "fail" or not failure.run:
        return failure.message
    if re.search(pattern, failure.message):
        return failure.message
    for line in (failure.run.stderr + failure.run.stdout).splitlines():
        if re.search(pattern, line):
            return line.strip()[:_LONGEST_QUOTE]
    return failure.message
