"""Time or memory, release by release. Each format draws these rows in its own way."""

from typing import NamedTuple

from vbisect.model.findings import CellResult, Findings
from vbisect.reports.notation import combination, only_if, short


class Bar(NamedTuple):
    position: int  # of its cell
    label: str
    figure: str
    ratio: str
    share: float  # of the longest
    failed: bool
    follows_boundary: bool


class Chart(NamedTuple):
    title: str
    bars: list[Bar]
    limit: float  # where the tolerance lies, as a share of the longest


def chart_of(findings: Findings) -> Chart | None:
    """Along the axis of the first boundary, as near to that as cells were measured."""
    measured = {position: cell for position, cell in enumerate(findings.cells) if cell.ratio is not None}
    if len(measured) < 2:
        return None
    first = next(iter(findings.boundaries), None)
    axis = first.axis if first else max(findings.axes, key=lambda name: len(findings.axes[name]))
    anchor = first.after if first else next(iter(measured.values())).versions

    def strays(position: int) -> dict[str, str]:
        return {
            name: version
            for name, version in measured[position].versions.items()
            if name != axis and version != anchor[name]
        }

    nearest = {measured[each].versions[axis]: each for each in sorted(measured, key=lambda each: -len(strays(each)))}
    positions = [nearest[version] for version in findings.axes[axis] if version in nearest]
    longest = max([measured[position].ratio or 0 for position in positions] + [findings.tolerance or 1])
    bars: list[Bar] = []
    for position in positions:
        cell = measured[position]
        label = short(cell.versions[axis]) + only_if(strays(position), f" ({combination(strays(position))})")
        is_turn = bool(bars) and bars[-1].failed != cell.failed
        bars.append(
            Bar(
                position,
                label,
                figure(cell, findings.compare),
                ratio(cell),
                (cell.ratio or 0) / longest,
                cell.failed,
                is_turn,
            )
        )
    partners = combination({name: version for name, version in anchor.items() if name != axis})
    what = "CPU time" if findings.compare == "time" else "memory"
    return Chart(
        f"{what} by {axis}" + only_if(partners, f", with {partners}"), bars, (findings.tolerance or 1) / longest
    )


def figure(cell: CellResult, compare: str) -> str:
    assert isinstance(cell.value, int | float)
    amount = (
        f"{cell.value:.{2 if cell.value >= 0.1 else 3}f} s" if compare == "time" else f"{cell.value / 2**20:,.0f} MB"
    )
    return only_if(cell.at_least, "over ") + amount


def ratio(cell: CellResult, *, with_spread: bool = False) -> str:
    low, high = cell.spread or (0, 0)
    spread = only_if(with_spread and f"{low:.1f}" != f"{high:.1f}", f" (up to {high:.1f}x in other runs)")
    return f"{only_if(cell.at_least, 'over ')}{low:.1f}x{spread}"
