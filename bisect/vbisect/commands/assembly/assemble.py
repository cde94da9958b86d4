"""The findings of a result, completed with how the call went."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from vbisect.bisection.matrix_search import SearchResult
from vbisect.bisection.regression_hints import RegressionHints
from vbisect.commands.assembly.blame import blame_findings, sole_release_search
from vbisect.commands.assembly.bounds import bounds_findings
from vbisect.commands.assembly.commits import commits_findings
from vbisect.commands.assembly.invocation import command_with_compare, shareable_command
from vbisect.commands.assembly.matrix import pin_findings, plan_findings, run_findings, show_findings, verify_findings
from vbisect.commands.assembly.triage import culprit_repository, triage_findings
from vbisect.commands.assembly.upgrade import upgrade_findings
from vbisect.commands.results import (
    BlameResult,
    BoundsResult,
    CommitsResult,
    PinResult,
    Result,
    ShowResult,
    TriageResult,
    UpgradeResult,
    VerifyResult,
)
from vbisect.model.findings import Findings, Stats
from vbisect.planning.plan import Plan
from vbisect.reports.masking import masked_findings

StopReason = Literal["", "interrupted", "out of runs", "out of time"]  # empty if the command finished


class Ending(NamedTuple):
    """How the work went, whatever it found."""

    stats: Stats
    tools: dict[str, str]
    warnings: tuple[str, ...] = ()
    invocation: tuple[str, ...] = ()  # the words after `vbisect`
    stopped: StopReason = ""
    notes: tuple[str, ...] = ()


def assemble(result: Result, ending: Ending) -> Findings:
    """Return the final findings of a call, with secrets masked. Nothing changes them afterwards."""
    findings = _findings_of(result)
    findings = _with_hints(findings, _regression_hints_of(result), ending.invocation)
    if isinstance(result, TriageResult):
        findings = _with_repository_step(findings, culprit_repository(result), ending.invocation)
    if ending.stopped:
        findings = _cut_short(findings, ending.stopped)
    findings = replace(
        findings,
        stats=ending.stats,
        tools=ending.tools,
        notes=tuple(dict.fromkeys([*findings.notes, *ending.notes])),
        warnings=tuple(dict.fromkeys([*ending.warnings, *findings.warnings])),
        invocation=shareable_command(ending.invocation),
    )
    return masked_findings(findings)


def _findings_of(result: Result) -> Findings:
    """Return what the result says, by the function for its type."""
    match result:
        case Plan():
            return plan_findings(result)
        case SearchResult():
            return run_findings(result)
        case PinResult():
            return pin_findings(result)
        case VerifyResult():
            return replace(verify_findings(result), using=result.using)
        case TriageResult():
            return triage_findings(result)
        case ShowResult():
            return show_findings(result)
        case BlameResult():
            return blame_findings(result)
        case BoundsResult():
            return bounds_findings(result)
        case UpgradeResult():
            return upgrade_findings(result)
        case CommitsResult():
            return commits_findings(result)


def _regression_hints_of(result: Result) -> RegressionHints:
    """Return the signs of a silent regression among the cells that the result's findings show."""
    match result:
        case SearchResult():
            return result.regression_hints
        case PinResult() | VerifyResult():
            return result.searched.regression_hints
        case TriageResult() if result.pinned:
            return result.pinned.searched.regression_hints
        case BlameResult():
            if searched := sole_release_search(result):
                return searched.regression_hints
            return result.ends.regression_hints
        case CommitsResult():
            return result.ends.regression_hints
    return ()


def _with_hints(findings: Findings, hints: RegressionHints, invocation: Sequence[str]) -> Findings:
    """Return the findings with a note for each hint, and the command that follows it up."""
    notes = list(findings.notes)
    next_steps = list(findings.next_steps)
    for compare, text in hints:
        notes.append(f"{text}; --compare {compare} finds where that changed")
        next_steps.append(command_with_compare(invocation, compare))
    return replace(findings, notes=tuple(notes), next_steps=tuple(next_steps))


def _with_repository_step(findings: Findings, repository: str, invocation: Sequence[str]) -> Findings:
    """Return the findings with one next step, the same command with `--repo`, if there is a repository to add."""
    if not repository or "--repo" in invocation:
        return findings
    return replace(findings, next_steps=(shareable_command([*invocation, "--repo", repository]),))


def _cut_short(findings: Findings, reason: StopReason) -> Findings:
    """Return the findings marked as incomplete, without the conclusions that may not have been narrowed yet."""
    findings = replace(findings, complete=False, advice=(), advice_tested=False, build_constraints=())
    if findings.job == "triage":
        findings = replace(findings, culprits=())
    if reason == "interrupted":
        return replace(findings, inconclusive="", interrupted=True)
    if reason == "out of time":
        return replace(findings, inconclusive="--time-limit ran out; the same command goes on")
    return replace(findings, inconclusive="--max-runs ran out; the same command goes on")
