"""Statements on the code that changed in a culprit, and on what its release notes say."""

import re
from collections.abc import Iterator

from vbisect.model.findings import CodeChange, Culprit
from vbisect.reports.statements.statement import Excerpt, Statement

_IMPORT = re.compile(r"[-+ ] *(from \S+ )?import ")


def reason_statements(culprit: Culprit, *, is_fix: bool) -> Iterator[Statement]:
    """Yield a statement for each changed definition, then how that was tested, then the release's own notes."""
    label = "Why"
    for change in culprit.changes:
        place = change.path
        if change.name:
            place += f":{change.line}"
        excerpt = None
        if change.diff:
            heading = f"What changed in {change.name or change.path}"
            excerpt = Excerpt(heading, change.diff, "diff", is_telling=_is_telling(change))
        text = f"{place}  {_what_happened(change)}"
        yield Statement(label, text, (place, change.name, *change.lost_parameters), excerpt=excerpt)
        label = ""
    if culprit.changes:
        yield Statement("", _how_tested(culprit, is_fix=is_fix))
    if culprit.release_notes:
        heading = f"Release notes of {culprit.name} {culprit.after}"
        yield Statement("Changelog", "", excerpt=Excerpt(heading, culprit.release_notes, "text"))


def _what_happened(change: CodeChange) -> str:
    """Return a phrase such as `Box.size changed` or `open_box lost the parameter mode`."""
    subject = change.name or "this file"
    if change.name and _IMPORT.match(change.diff):
        subject = f"the import of {subject}"
    if len(change.lost_parameters) == 1:
        return f"{subject} lost the parameter {change.lost_parameters[0]}"
    if change.lost_parameters:
        return f"{subject} lost the parameters {', '.join(change.lost_parameters)}"
    if change.kind == "changed":
        return f"{subject} changed"
    return f"{subject} was {change.kind}"


def _is_telling(change: CodeChange) -> bool:
    """Return whether a change's diff says more than its statement does."""
    return change.kind == "changed" and not change.lost_parameters


def _how_tested(culprit: Culprit, *, is_fix: bool) -> str:
    """Return a sentence on the run that showed the changes to be the cause, or say that there was none."""
    if not all(change.tested for change in culprit.changes):
        return "untested: the failure names this, and it differs, but it may not be the cause"
    these = "these"
    if len(culprit.changes) == 1:
        these = "this"
    if culprit.change == "changes":
        return f"tested: {culprit.before} does the same with {these} taken from {culprit.after}"
    if is_fix:
        return f"tested: {culprit.before} passes with {these} taken from {culprit.after}"
    return f"tested: {culprit.after} passes with {these} put back as in {culprit.before}"
