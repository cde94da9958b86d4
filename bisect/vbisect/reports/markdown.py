"""The report for a GitHub issue: the answer, the table, and the details folded away."""

from collections.abc import Iterator

from vbisect.model.findings import CellResult, Findings
from vbisect.reports.chart import Chart, chart_of
from vbisect.reports.folding import Block, Folded, foldings
from vbisect.reports.markdown_syntax import bullets, collapsed, escaped, fenced, paragraphs, table
from vbisect.reports.notation import combination
from vbisect.reports.report_text import ReportText
from vbisect.reports.statements.caveats import notes_and_warnings
from vbisect.reports.triage_text import report_text_for

GITHUB_LIMIT = 65_536
_LONGEST = GITHUB_LIMIT - 5_000  # which leaves room for the user's own words
_MOST_COLUMNS = 5
_MOST_BLOCKS = 1500
_MOST_LINES = 30  # of a run's output, or of a list of tests
_ICONS = {"pass": "✅", "fail": "❌", "crash": "💥", "timeout": "⏳"}


def render_markdown(findings: Findings) -> str:
    """Return the report as Markdown that fits in a comment on GitHub."""
    report = report_text_for(findings)
    text = paragraphs(_main_sections(report, chart_of(findings)))
    if len(text) > _LONGEST:
        end = text.rfind("\n", 0, _LONGEST)
        text = text[:end] + "\n\nThe rest is cut; the HTML report has it all."
    for section in _optional_sections(report):
        if len(text) + len(section) < _LONGEST:
            text += f"\n\n{section}"
    return f"{text}\n\n<sub>{escaped(report.provenance[:1000])}</sub>\n"


def _main_sections(report: ReportText, chart: Chart | None) -> Iterator[str]:
    """Yield the sections from the title down to the links. Some may be empty."""
    findings = report.findings
    yield "<!-- vbisect report -->"
    yield f"### {escaped(report.title)}"
    answer = [statement for statement in report.answer(describing=True) if statement.label != "Next"]
    yield bullets(statement for statement in answer if statement.text)
    if report.file_diff:
        yield fenced(report.file_diff, "diff")
    for heading, output in report.outputs():
        yield escaped(heading) + "\n\n" + fenced(output, "text")
    for heading, diff in report.diffs():
        yield escaped(heading) + "\n\n" + fenced(diff, "diff")
    if chart:
        yield _chart_table(chart)
    if rows := report.comparison():
        yield table(rows)
    if report.shows_grid:
        yield from _grid_sections(report)
    failures = list(report.failures(answer))
    remarks = [*report.scope(), *report.caveats()]
    minor = [each for each in notes_and_warnings(findings, verbose=True) if each not in remarks]
    if findings.triage and findings.culprits:  # the reported failure is told above, and a comment should be short
        minor = [*failures, *minor]
    else:
        yield bullets(failures)
    yield bullets(remarks)
    for excerpt in (statement.excerpt for statement in answer):
        if excerpt:
            yield collapsed(excerpt.heading, [fenced(excerpt.text, excerpt.language)])
    if minor:
        yield collapsed("Notes", [bullets(minor)])
    yield " · ".join(f"[{escaped(label)}](<{url}>)" for label, url in report.links())


def _chart_table(chart: Chart) -> str:
    """Return a table with a row for each bar."""
    rows = [[chart.title, "best run", "to the reference", "outcome"]]
    for bar in chart.bars:
        icon = _ICONS["pass"]
        if bar.failed:
            icon = _ICONS["fail"]
        rows.append([bar.label, bar.figure, bar.ratio, icon])
    return table(rows)


def _grid_sections(report: ReportText) -> Iterator[str]:
    """Yield the table of cells and its legend, or a sentence if it is too large."""
    folded = _narrow_folding(report.findings)
    if len(folded.blocks) > _MOST_BLOCKS:
        yield "The table is too large to show here; the HTML report has it."
        return
    yield table(_grid_rows(report, folded))
    legend = "; ".join([report.effort, *report.legend(folded)])
    yield f"<sub>{escaped(legend)}</sub>"


def _narrow_folding(findings: Findings) -> Folded:
    """Return the first folding that has few enough columns, or else the one with the fewest."""
    too_wide = []
    for folded in foldings(findings):
        if len(folded.columns) <= _MOST_COLUMNS:
            return folded
        too_wide.append(folded)
    return min(too_wide, key=lambda folded: len(folded.columns))


def _grid_rows(report: ReportText, folded: Folded) -> list[list[str]]:
    """Return the texts of the table of cells, headings first."""
    headings = ["outcome"]
    if axis := folded.column_axis:
        headings = [f"{axis} {report.band(axis, band, ' – ')}" for band in folded.columns]
    rows = [[*folded.row_axes, *headings]]
    for row in folded.rows:
        labels = [report.band(axis, band, " – ") for axis, band in zip(folded.row_axes, row.bands)]
        blocks = [_block_text(report, block) for block in row.blocks]
        rows.append(labels + blocks)
    return rows


def _block_text(report: ReportText, block: Block) -> str:
    """Return a block's text, after an icon if some of its cells ran."""
    if block.observed and block.outcome.kind in _ICONS:
        return f"{_ICONS[block.outcome.kind]} {report.block(block)}"
    return report.block(block)


def _optional_sections(report: ReportText) -> Iterator[str]:
    """Yield the collapsed sections, each of which is left out if it does not fit."""
    findings = report.findings
    if inputs := _input_blocks(findings):
        yield collapsed("To get this again", inputs)
    if tests := _test_list(findings):
        yield collapsed("Tests", [fenced(tests, "text")])
    for cell in report.detailed_cells():
        summary = f"{report.word(cell.behaviour)}: {combination(cell.versions)}"
        if side := cell.versions.get("side"):
            summary = f"The {side} side"
        yield collapsed(summary, _cell_blocks(cell, with_output=cell.failed or len(findings.cells) == 1))


def _input_blocks(findings: Findings) -> list[str]:
    """Return a block of code for each of the command, the matrix and the script that the findings have."""
    blocks = []
    if findings.invocation:
        blocks.append(fenced(findings.invocation.rstrip(), "sh"))
    if findings.triage and findings.triage.matrix:
        blocks.append(fenced(findings.triage.matrix.rstrip(), "toml"))
    if findings.script:
        blocks.append(fenced(findings.script.rstrip(), "python"))
    return blocks


def _test_list(findings: Findings) -> str:
    """Return a line for each of the first tests that each culprit broke, and of those that were set aside."""
    groups = {f"{culprit.name} {culprit.after}": culprit.tests for culprit in findings.culprits}
    groups["set aside"] = findings.already_failing
    lines = []
    for name, nodes in groups.items():
        lines += [f"{name}: {node}" for node in nodes[:_MOST_LINES]]
    return "\n".join(lines)


def _cell_blocks(cell: CellResult, *, with_output: bool) -> Iterator[str]:
    """Yield a block of code for a cell's command and, if asked, for the end of its output and its native stack."""
    assert cell.detail
    if cell.detail.command:
        yield fenced(cell.detail.command, "sh")
    if not with_output:
        return
    lines = [line[:200] for line in cell.detail.output.splitlines()]
    if len(lines) > _MOST_LINES:
        lines = ["...", *lines[-_MOST_LINES:]]
    if lines:
        yield fenced("\n".join(lines), "text")
    if cell.detail.native_frames:
        yield fenced("\n".join(cell.detail.native_frames), "text")
