"""Statements on the limits of an answer: its warnings, what it covers, and why it is not whole."""

import re
from collections.abc import Iterator

from vbisect.model.findings import Findings
from vbisect.model.outcome import HOLES
from vbisect.reports.notation import WORDS, Notation, combination, counted
from vbisect.reports.statements.phrases import describe_tests
from vbisect.reports.statements.statement import Statement, at_most

_MOST_REASONS = 2
_MOST_WARNINGS = 4
_EXPLAINED_HOLES = HOLES - {"excluded"}
# Remarks on how packages were resolved. They may explain why there is no answer, but call for nothing once there is.
_MINOR = re.compile(
    r"the resolver fell back |left out as yanked|\S+ \S+ is dated |\d+ packages differ between "
    r"|ignored `\S+`: the index has no such package"
)


def notes_and_warnings(findings: Findings, *, verbose: bool) -> Iterator[Statement]:
    """Yield the notes, the warnings, and why some cells could not run.

    Unless `verbose`, an answer comes without those that the user can do nothing about.
    """
    has_answer = bool(findings.boundaries or findings.culprits or findings.upgrades) and not findings.inconclusive
    shows_all = verbose or not has_answer
    for note in findings.notes:
        if shows_all or not _MINOR.match(note):
            yield Statement("Note", note)
    if shows_all and (reused := findings.stats.reused):
        yield Statement("Reused", f"{counted(reused, 'stored run')}, to guide the search; --rerun ignores them")
    warnings = [Statement("Warning", text) for text in findings.warnings if shows_all or not _MINOR.match(text)]
    if verbose:
        yield from warnings
    else:
        yield from at_most(_MOST_WARNINGS, warnings)
    if shows_all or any(boundary.holes for boundary in findings.boundaries):
        yield from _reasons_for_holes(findings)


def scope(notation: Notation, *, verbose: bool) -> Iterator[Statement]:
    """Yield the statements on what the answer covers."""
    findings = notation.findings
    if findings.using:
        yield Statement("Using", findings.using)
    if findings.sides and (verbose or not _are_sides_told(findings)):
        yield Statement("Sides", "; ".join(f"{label}: {name}" for label, name in findings.sides.items()))
    if findings.already_failing:
        yield Statement("Set aside", f"{describe_tests(findings.already_failing)}, failing without any change")
    if findings.untried and not findings.culprits:
        untried = [f"{axis} {notation.versions(axis, versions)}" for axis, versions in findings.untried.items()]
        yield Statement("Not tried", "; ".join(untried))
    if findings.indifferent:
        axes = [f"{axis} {notation.versions(axis, findings.axes[axis])}" for axis in findings.indifferent]
        yield Statement("No effect", "; ".join(axes) + ": no difference in the cells that ran")
    yield from reference(findings)


def _are_sides_told(findings: Findings) -> bool:
    """Return whether the sentence on what was used names the good side, and the bad one is the present."""
    return findings.sides["good"] in findings.using and "--bad" not in findings.invocation


def reference(findings: Findings) -> Iterator[Statement]:
    """Yield what the cells were compared with, if they were."""
    if not findings.compare:
        return
    name = combination(findings.reference)
    if "side" in findings.reference:
        name = "the good side"
    text = f"{findings.compare}, with that of {name}"
    if findings.tolerance:
        text += f"; up to {findings.tolerance:g}x passes"
    yield Statement("Compared", text)


def why_unfinished(findings: Findings) -> Iterator[Statement]:
    """Yield why the answer is missing or partial, if it is."""
    if findings.interrupted:
        yield Statement("Stopped", "interrupted; the same command resumes")
    elif findings.inconclusive:
        yield Statement("No answer", findings.inconclusive)
    elif not findings.complete:
        yield Statement("Partial", "the audit stopped at its limit; narrow the ranges, or use --all")


def _reasons_for_holes(findings: Findings) -> Iterator[Statement]:
    """Yield a few reasons for each kind of hole, those of the newest versions first."""
    reasons_by_kind: dict[str, list[str]] = {}
    for cell in findings.cells:
        if cell.reason and cell.outcome in _EXPLAINED_HOLES:
            reasons_by_kind.setdefault(cell.outcome, []).append(cell.reason)
    for kind, reasons in reasons_by_kind.items():
        # Declared conflicts speak for themselves in the table, unless they are all there is.
        if kind == "conflict" and any(cell.observed and cell.runs for cell in findings.cells):
            continue
        label = WORDS.get(kind, kind).capitalize()
        distinct = dict.fromkeys(reasons)
        yield from at_most(_MOST_REASONS, [Statement(label, reason) for reason in reversed(distinct)])
