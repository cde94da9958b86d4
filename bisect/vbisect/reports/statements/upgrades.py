"""The statements and the tables of `vbisect upgrade`."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from vbisect.model.findings import Cap, Findings, Upgrade
from vbisect.reports.notation import counted
from vbisect.reports.statements.advice import reviews_of
from vbisect.reports.statements.statement import Statement


def upgrade_statements(findings: Findings) -> Iterator[Statement]:
    """Yield how far the packages go, or which caps can go, and what became of the files."""
    if findings.caps:
        yield from _cap_statements(findings.caps)
    elif findings.trials:
        yield Statement("Result", _summary(findings))
        yield from _previews(findings)
    for review in reviews_of(findings):
        if review.written:
            yield Statement("File", f"{review.path} is updated")
        else:
            yield Statement("File", f"--write makes the change shown to {review.path}")


def upgrades_table(rows: Sequence[Upgrade]) -> list[list[str]]:
    """Return a row of headings, and a row for each package. Those that stay back come last."""
    table = [["package", "before", "after", "newest", "held back by"]]
    for row in sorted(rows, key=lambda row: (row.held_by == row.name, bool(row.held_by))):
        newest = row.newest
        if newest == row.after or not row.after:
            newest = ""
        held_by = row.held_by or ""
        if held_by == row.name:
            held_by = "the tests"
        table.append([row.name, row.before or "-", row.after or "-", newest, held_by])
    return [[text for column, text in enumerate(row) if any(other[column] for other in table[1:])] for row in table]


def caps_table(caps: Sequence[Cap]) -> list[list[str]]:
    """Return a row of headings, and a row for each requirement with a cap."""
    table = [["requirement", "its cap", "releases kept out"]]
    for cap in caps:
        releases = "none so far"
        if cap.kept_out:
            releases = f"{cap.kept_out}, of which {cap.ran} ran"
        table.append([cap.declared, cap.verdict, releases])
    return table


def _summary(findings: Findings) -> str:
    """Return a sentence on how many packages move and stay back, and on the run that passed with them."""
    moving = [row for row in findings.upgrades if row.before != row.after]
    staying = [f"{row.name} at {row.after}" for row in findings.upgrades if row.held_by == row.name]
    passes = "it passes"
    if count := findings.trials[0].passed:
        passes = f"{counted(count, 'test')} passed"
    if not moving:
        text = f"nothing can be upgraded; {passes} as things are"
    else:
        text = f"{passes} with {counted(len(moving), 'package')} changed"
    if staying:
        text += f", holding back {', '.join(staying)}"
    if moving and not findings.file and not findings.inconclusive:
        text += "; --write saves that"
    return text


def _previews(findings: Findings) -> Iterator[Statement]:
    """Yield the pre-releases that were tried and pass, if there are any."""
    blamed = {culprit.name for culprit in findings.culprits}
    rows = [row for row in findings.upgrades if row.newest != row.after and Version(row.newest).is_prerelease]
    passing = [f"{row.name} {row.newest}" for row in rows if row.name not in blamed]
    if passing and not findings.inconclusive:
        yield Statement("Coming", f"it also passes with {', '.join(passing)}")


def _cap_statements(caps: Sequence[Cap]) -> Iterator[Statement]:
    """Yield what each cap can become, and which could not be tried."""
    for cap in caps:
        if cap.suggested:
            yield Statement("Loosen", f"{cap.declared} to {cap.suggested}", (cap.declared, cap.suggested))
        elif cap.verdict == "untested":
            yield Statement("Untested", f"{cap.declared}: {cap.reason}", (cap.declared,))
    if not any(cap.suggested for cap in caps):
        yield Statement("Result", "no cap can go or be narrowed")
