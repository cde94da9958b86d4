"""The statements and the table of `vbisect bounds`."""

from collections.abc import Iterator, Sequence

from vbisect.model.findings import Bound, Findings
from vbisect.reports.statements.statement import Statement

_HOLDS = {True: "yes", False: "NO", None: "-"}


def bound_statements(findings: Findings) -> Iterator[Statement]:
    """Yield each lower bound that is false or untested, and say so if none is false."""
    false_bounds = [bound for bound in findings.bounds if bound.holds is False]
    for bound in false_bounds:
        remedy = "no release passes"
        if bound.lowest:
            remedy = f"the lowest that passes is {bound.lowest}"
        yield Statement("False", f"{bound.name} {bound.declared} fails{_on_python(bound)}; {remedy}")
        yield Statement("", bound.signature, (bound.signature,))
    for bound in findings.bounds:
        if bound.declared and bound.holds is None:
            yield Statement("Untested", f"{bound.name} {bound.declared}{_on_python(bound)}: {bound.signature}")
    if findings.bounds and not false_bounds and findings.complete and not findings.inconclusive:
        yield Statement("Result", "every declared lower bound that could be tried holds")


def bounds_table(bounds: Sequence[Bound]) -> list[list[str]]:
    """Return a row of headings, and a row for each dependency."""
    rows = [["dependency", "declared", "holds", "lowest that passes", "but not with"]]
    for bound in bounds:
        rows.append([bound.name, bound.declared or "none", _HOLDS[bound.holds], bound.lowest or "?", bound.partner])
    if any(bound.python for bound in bounds):
        for row, python in zip(rows, ["python", *(bound.python for bound in bounds)]):
            row.insert(1, python)
    return rows


def _on_python(bound: Bound) -> str:
    """Return the words for the Python of a row, if there were several."""
    if bound.python:
        return f" on Python {bound.python}"
    return ""
