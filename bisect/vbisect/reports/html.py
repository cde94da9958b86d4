"""The report as one page that needs no network."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec

from vbisect.model.findings import Findings
from vbisect.model.outcome import Outcome
from vbisect.reports.chart import chart_of, figure, ratio
from vbisect.reports.report_text import ReportText
from vbisect.reports.statements.statement import Statement
from vbisect.reports.triage_text import report_text_for

_MOST_BOUNDARIES_FIRST = 2


def render_html(findings: Findings) -> str:
    """Return the report as a page with its style, its script and its data inside."""
    report = report_text_for(findings, verbose=True)
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
    templates = jinja2.Environment(loader=loader, autoescape=True, keep_trailing_newline=True, trim_blocks=True)
    data = msgspec.to_builtins(_map_data(report))
    headline, rest = _split_answer(list(report.answer(describing=True)), is_tested=findings.advice_tested)
    is_warned = any(report_text_for(findings).caveats())
    return templates.get_template("page.html").render(
        report=report, headline=headline, rest=rest, is_warned=is_warned, chart=chart_of(report.findings), data=data
    )


def _split_answer(answer: Sequence[Statement], *, is_tested: bool) -> tuple[list[Statement], list[Statement]]:
    """Return what comes before the grid, and what after: other pins, lesser boundaries and further commands.

    Untested pins stay together, since the line which says so follows the last of them.
    """
    headline: list[Statement] = []
    rest: list[Statement] = []
    part = headline
    boundaries = 0
    for statement in answer:
        is_boundary = statement.label in ("Breaks", "Recovers", "Changes")
        boundaries += is_boundary
        is_other_pin = statement.label == "  or" and is_tested
        if is_other_pin or statement.label == "Next" or (is_boundary and boundaries > _MOST_BOUNDARIES_FIRST):
            part = rest
        elif statement.label:
            part = headline
        part.append(statement)
    return headline, rest


def _map_data(report: ReportText) -> dict[str, object]:
    """Return what `page/page.js` draws the map of cells from."""
    findings = report.findings
    axes = []
    for name, versions in findings.axes.items():
        axes.append({"name": name, "versions": versions, "yanked": findings.yanked.get(name, ())})
    kinds, codes = _kinds_of_cells(report)
    observed = {str(position): cell for position, cell in enumerate(findings.cells) if cell.observed}
    figures = {}
    for position, cell in observed.items():
        if cell.ratio is not None:
            figures[position] = f"{figure(cell, findings.compare)}, {ratio(cell, with_spread=True)}"
    return {"axes": axes, "kinds": kinds, "codes": codes, "observed": observed, "figures": figures}


def _kinds_of_cells(report: ReportText) -> tuple[list[dict[str, object]], list[int]]:
    """Return a description of each kind of cell, and for each cell the index of its kind.

    Most cells of a large grid are inferred and alike, so each kind is spelt out once.
    """
    code_by_kind: dict[tuple[Outcome, str, bool], int] = {}
    codes = []
    for cell in report.findings.cells:
        codes.append(code_by_kind.setdefault((cell.behaviour, cell.reason, cell.forced), len(code_by_kind)))

    first_messages: dict[Outcome, str] = {}
    for cell in report.observed:
        first_messages.setdefault(cell.behaviour, cell.message)

    kinds: list[dict[str, object]] = []
    for outcome, reason, forced in code_by_kind:
        letter = report.letters.get(outcome, "")
        text = first_messages.get(outcome) or outcome.signature or reason
        kinds.append({"outcome": outcome.kind, "letter": letter, "text": text, "forced": forced})
    return kinds, codes
