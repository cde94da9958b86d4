"""Statements on where in the grid the behaviour changes, or that it does not."""

from collections.abc import Iterator, Sequence

from vbisect.model.findings import Boundary, Culprit, Findings
from vbisect.model.outcome import HOLES, Outcome
from vbisect.reports.chart import figure, ratio
from vbisect.reports.notation import Notation, short
from vbisect.reports.statements.phrases import describe_change, describe_tests, describe_versions
from vbisect.reports.statements.reasons import reason_statements
from vbisect.reports.statements.statement import Statement, at_most

_MOST_BOUNDARIES = 10
_MOST_DIFFS = 3
_BY_IMPORTANCE = ("breaks", "recovers", "changes")


def overall_result(notation: Notation) -> Iterator[Statement]:
    """Yield a statement if every cell that ran passes, or if none does."""
    findings = notation.findings
    if "side" in findings.axes and findings.inconclusive:  # the reason says how the two sides did
        return
    outcomes = {cell.outcome for cell in notation.observed if cell.runs} - HOLES
    if outcomes == {"pass"} and not findings.inconclusive:
        passing = [cell for cell in findings.cells if cell.outcome == "pass"]
        tried = len([cell for cell in passing if cell.observed])
        inferred = len(passing) - tried
        text = "every cell that ran passes"
        if inferred:
            text += f": {tried:,} of {len(passing):,}; a bug in the other {inferred:,} would show only with --all"
        yield Statement("Result", text)
    elif outcomes and "pass" not in outcomes:
        if findings.complete:
            yield Statement("Result", "nothing passes")
        else:
            yield Statement("Result", "nothing has passed so far")


def boundary_statements(notation: Notation, *, describing: bool) -> Iterator[Statement]:
    """Yield a statement for each boundary that no culprit tells of, up to a limit.

    With `describing`, each failure's message follows the first boundary that has it.
    """
    boundaries = _untold_boundaries(notation.findings)
    statements = at_most(_MOST_BOUNDARIES, [boundary_statement(notation, boundary) for boundary in boundaries])
    described: set[Outcome] = set()
    explained = {(culprit.name, culprit.after) for culprit in notation.findings.culprits}
    for boundary, statement in zip(boundaries[:_MOST_BOUNDARIES], statements):
        yield statement
        for cell in notation.sides(boundary):
            if describing and cell.failed and cell.behaviour not in described:
                described.add(cell.behaviour)
                message = cell.message or cell.signature
                yield Statement("", f"{notation.letters[cell.behaviour]}: {message}", (message,))
        for culprit in boundary.culprits:
            if (culprit.name, culprit.after) not in explained:
                explained.add((culprit.name, culprit.after))
                yield from reason_statements(culprit, is_fix=boundary.change == "recovers")
    yield from statements[_MOST_BOUNDARIES:]


def boundary_statement(notation: Notation, boundary: Boundary) -> Statement:
    """Return the statement on one boundary: what changed, what that did, and how sure it is."""
    parts = [_cause(notation, boundary), *_measurements(notation, boundary)]
    if boundary.culprits and boundary.culprits[0].tests:
        parts.append(describe_tests(boundary.culprits[0].tests))
    parts += _doubts(notation, boundary)
    return Statement(boundary.change.capitalize(), "; ".join(parts))


def gradual_regression(findings: Findings) -> Iterator[Statement]:
    """Yield the statements on time or memory that grew over several releases, if it did."""
    steps = findings.steps
    if not steps:
        return
    largest = max(steps, key=lambda step: step.ratio)
    text = f"{largest.axis} grows in {len(steps)} steps; the largest is {largest.before} -> {largest.after}"
    yield Statement("Creeps", f"{text}, {largest.ratio:.2f}x")
    yield Statement("", "; ".join(f"{step.before} -> {step.after} {step.ratio:.2f}x" for step in steps))


def output_diffs(notation: Notation) -> list[tuple[str, str]]:
    """Return a heading and a diff for each of the first few changes of output. A change and its reverse are one."""
    diffs: dict[frozenset[Outcome], tuple[str, str]] = {}
    for boundary in notation.findings.boundaries:
        behaviours = frozenset(cell.behaviour for cell in notation.sides(boundary))
        axis = boundary.axis
        heading = f"{axis} {short(boundary.before[axis])} -> {short(boundary.after[axis])}"
        if boundary.diff:
            diffs.setdefault(behaviours, (heading, boundary.diff))
    return list(diffs.values())[:_MOST_DIFFS]


def _untold_boundaries(findings: Findings) -> list[Boundary]:
    """Return the boundaries that the culprits do not already tell: on one axis in its order, else by importance."""
    if findings.culprits and not any(culprit.name in findings.axes for culprit in findings.culprits):
        return []
    told = {(culprit.name, culprit.before, culprit.after) for culprit in findings.culprits}
    recoveries = {(culprit.name, culprit.recovers) for culprit in findings.culprits}
    boundaries = []
    for boundary in findings.boundaries:
        axis = boundary.axis
        if (axis, boundary.after[axis]) in recoveries and not boundary.holes:
            continue
        if (axis, boundary.before[axis], boundary.after[axis]) not in told:
            boundaries.append(boundary)
    if len({boundary.axis for boundary in boundaries}) > 1:
        boundaries.sort(key=lambda boundary: _BY_IMPORTANCE.index(boundary.change))
    return boundaries


def _cause(notation: Notation, boundary: Boundary) -> str:
    """Return what is to blame for a boundary, as in `lib 1.0 -> 2.0 with other 3.0 (pass -> A)`."""
    moved_axes = _moved_axes(boundary)
    move = " and ".join(_describe_move(notation, boundary, axis) for axis in moved_axes)
    context = _context(notation, boundary)
    outcomes = " -> ".join(notation.letters.get(cell.behaviour, "pass") for cell in notation.sides(boundary))
    other_culprits = [culprit for culprit in boundary.culprits if culprit.name not in moved_axes]

    if not boundary.attributed:
        if other_culprits:
            names = ", ".join(culprit.name for culprit in other_culprits)
            return f"{move}{context} ({outcomes}); not isolated: {names} changed too"
        if len(moved_axes) > 1:
            return f"{move}{context} ({outcomes}); not isolated: either may be the cause"
    if any(culprit.name in moved_axes for culprit in boundary.culprits):
        return f"{move}{context} ({outcomes}){_other_parts(other_culprits)}"
    changes = " and ".join(map(describe_change, other_culprits))
    if any(culprit.comes_with for culprit in other_culprits):
        return f"{changes} ({outcomes}), which comes with {move}{context}"
    return f"{changes} ({outcomes}); it shows at {move}{context}, but {boundary.axis} is not to blame"


def _other_parts(culprits: Sequence[Culprit]) -> str:
    """Return a clause on the changes that a cause takes beside that of an axis, or nothing."""
    changes = " and ".join(map(describe_change, culprits))
    if len(culprits) > 1:
        return f"; {changes} are part of the cause"
    if culprits:
        return f"; {changes} is part of the cause"
    return ""


def _moved_axes(boundary: Boundary) -> list[str]:
    """Return the axes whose version differs between the two sides."""
    return [axis for axis in boundary.before if boundary.before[axis] != boundary.after[axis]]


def _describe_move(notation: Notation, boundary: Boundary, axis: str) -> str:
    """Return how one axis differs between the two sides, as in `lib 1.0 -> 2.0`."""
    before = notation.version(axis, boundary.before[axis])
    after = notation.version(axis, boundary.after[axis])
    return f"{axis} {before} -> {after}"


def _context(notation: Notation, boundary: Boundary) -> str:
    """Return ` with other 1.0 to 3.0` for the axes on only part of which the boundary holds, or nothing."""
    partners = []
    for axis, versions in boundary.where.items():
        if len(versions) < len(notation.findings.axes[axis]):
            partners.append(f"{axis} {notation.versions(axis, versions)}")
    if not partners:
        return ""
    text = f" with {' and '.join(partners)}"
    if boundary.holds_elsewhere:
        text += ", among others"
    return text


def _measurements(notation: Notation, boundary: Boundary) -> Iterator[str]:
    """Yield the clauses on the time or memory of the two sides, if both were measured."""
    sides = notation.sides(boundary)
    if any(cell.ratio is None for cell in sides):
        return
    yield " -> ".join(figure(cell, notation.findings.compare) for cell in sides)
    worse = max(sides, key=lambda cell: cell.failed)
    yield f"against the reference, {ratio(worse, with_spread=True)}"
    if notation.findings.steps:
        yield "only where it crosses the tolerance"


def _doubts(notation: Notation, boundary: Boundary) -> Iterator[str]:
    """Yield a clause for each thing that leaves the boundary's place uncertain."""
    if boundary.holes:
        yield f"a bracket, since {notation.versions(boundary.axis, boundary.holes)} could not be judged"
    if boundary.attributed:
        moved_axes = _moved_axes(boundary)
        for culprit in boundary.culprits:
            if culprit.candidates and culprit.name not in moved_axes:
                yield f"a bracket, since {culprit.name} {describe_versions(culprit.candidates)} could not be judged"
    if boundary.confidence is not None:
        yield f"confidence {min(boundary.confidence, 0.999):.1%}"
