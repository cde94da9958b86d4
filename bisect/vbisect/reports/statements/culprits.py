"""Statements on the releases and commits that are to blame."""

import re
from collections.abc import Iterator, Sequence

from vbisect.model.findings import Culprit, Findings
from vbisect.reports.notation import Notation, counted
from vbisect.reports.statements.phrases import describe_change, describe_tests, describe_versions
from vbisect.reports.statements.reasons import reason_statements
from vbisect.reports.statements.statement import Statement

_COUNT_OF_OTHERS = re.compile(r" \(and [\d,]+ more(: .*)?\)$")


def culprit_statements(notation: Notation) -> Iterator[Statement]:
    """Yield a statement for each culprit, followed by what it broke and by the code that changed."""
    findings = notation.findings
    for culprit in findings.culprits:
        yield culprit_statement(findings, culprit)
        # A commit's statement has the failure in it.
        if not culprit.change and (failure := _failure_of(notation, culprit)):
            text = _without_what_is_told(failure, culprit.tests)
            yield Statement("", text, (text, failure))
        yield from reason_statements(culprit, is_fix=culprit.change == "recovers")


def earlier_failures(notation: Notation) -> Iterator[Statement]:
    """Yield a statement on the releases before a culprit that were seen to fail too, since a pin keeps them out."""
    for culprit in notation.findings.culprits:
        versions = notation.findings.axes.get(culprit.name, ())
        if culprit.after not in versions:
            continue
        failing = {cell.versions[culprit.name] for cell in notation.observed if cell.failed}
        if earlier := [version for version in versions[: versions.index(culprit.after)] if version in failing]:
            text = f"{culprit.name} {notation.versions(culprit.name, earlier)}, before the culprit; -v shows how"
            yield Statement("Also fails", text)


def _failure_of(notation: Notation, culprit: Culprit) -> str:
    """Return the failure that a culprit brings. Of culprits that bring one together, only the last has it."""
    findings = notation.findings
    if culprit.signature or culprit is not findings.culprits[-1]:
        return culprit.signature
    examples = notation.failure_examples
    for boundary in findings.boundaries:
        if boundary.after.get(culprit.name) == culprit.after:
            examples = [cell for cell in notation.sides(boundary) if cell.failed][-1:]
    if len(examples) != 1:
        return ""
    return examples[0].message or examples[0].signature


def _without_what_is_told(failure: str, tests: Sequence[str]) -> str:
    """Return a failure without the count of its tests, or the name of its only one. The culprit's line has those."""
    if tests:
        failure = _COUNT_OF_OTHERS.sub("", failure)
    name, separator, rest = failure.partition(": ")
    if separator and len(tests) == 1 and tests[0].endswith(name):
        return rest
    return failure


def culprit_statement(findings: Findings, culprit: Culprit, *, tells_newest: bool = True) -> Statement:
    """Return the statement on one culprit. With `tells_newest`, it says so if the newest release still fails."""
    if culprit.change:
        return _commit_statement(culprit, culprit.change)
    text = describe_change(culprit)
    if culprit.attributed is False:
        return Statement("Suspect", f"{text}; unproven: it merely differs")
    if culprit.released:
        text += f", released {culprit.released}"
    if culprit.summary:
        text += f", {culprit.summary}"
    if culprit.tests:
        text += f", broke {describe_tests(culprit.tests)}"
    if culprit.candidates:
        text += f"; or {describe_versions(culprit.candidates)}, which could not be judged"
    if culprit.recovers:
        text += f"; it works again from {culprit.recovers}"
        if culprit.recovers in findings.yanked.get(culprit.name, ()):
            text += ", which is yanked"
    elif tells_newest:
        newest = _newest_if_failing(findings, culprit.name)
        if newest == culprit.after:
            text += "; it is the newest that runs"
        elif newest:
            text += f"; the newest that runs, {newest}, still fails"
    return Statement("Culprit", text)


def _commit_statement(culprit: Culprit, change: str) -> Statement:
    """Return the statement on a commit at which the repro breaks, recovers or changes."""
    text = f"at {culprit.after or ''} of {culprit.released}, {culprit.summary}; {culprit.signature}"
    if culprit.candidates:
        text += f"; or within the {counted(len(culprit.candidates), 'commit')} before it, which could not be judged"
    return Statement(change.capitalize(), text, (culprit.summary, culprit.signature))


def _newest_if_failing(findings: Findings, package: str) -> str:
    """Return the newest version of a package that ran, if a complete search saw it only fail; or nothing."""
    if package not in findings.axes or not findings.complete:
        return ""
    tried = [cell for cell in findings.cells if cell.observed and cell.runs]
    newest = max((cell.versions[package] for cell in tried), key=findings.axes[package].index, default="")
    if all(cell.failed for cell in tried if cell.versions[package] == newest):
        return newest
    return ""
