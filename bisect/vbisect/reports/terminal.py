"""The report for a terminal or a log. It is ASCII, and colour never carries meaning alone."""

import io
import re
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from vbisect.model.findings import Findings
from vbisect.reports.chart import Chart, chart_of
from vbisect.reports.notation import printable
from vbisect.reports.report_text import ReportText
from vbisect.reports.statements.statement import Statement
from vbisect.reports.terminal_excerpts import excerpt_lines
from vbisect.reports.terminal_grid import grid_lines
from vbisect.reports.terminal_text import GAP, aligned, diff_lines, plain, widest, wrapped
from vbisect.reports.triage_text import report_text_for

_LABEL_STYLES = {
    "Breaks": "bold red",
    "Culprit": "bold red",
    "False": "bold red",
    "Fixed": "bold green",
    "Recovers": "bold green",
    "Changes": "bold yellow",
    "No answer": "bold yellow",
    "Stopped": "bold yellow",
    "Warning": "yellow",
    "Why": "bold magenta",
    "Build": "bold cyan",
    "Pin": "bold cyan",
    "Verdict": "bold cyan",
}
_LABEL_WIDTH = 10
# A shell's word, with the flag before it if it is a flag's value: `--with 'a b'`.
_ARGUMENT = re.compile(r"""(?:--?[a-z]+ (?!-))?(?:'[^']*'|"[^"]*"|\S)+""")


def render_terminal(findings: Findings, width: int = 80, *, colour: bool = False, verbose: bool = False) -> str:
    """Return the report as text for a terminal of this width."""
    lines: list[Text] = []
    for section in _sections(report_text_for(findings, verbose=verbose), width):
        if lines and section:
            lines.append(Text())
        lines += section
    return paint(lines, colour=colour)


def paint(lines: Iterable[Text], *, colour: bool) -> str:
    """Return the lines as one string, with escape sequences for their styles if `colour` is set."""
    file = io.StringIO()
    if colour:
        console = Console(file=file, force_terminal=True, color_system="standard", soft_wrap=True)
    else:
        console = Console(file=file, force_terminal=False, color_system=None, soft_wrap=True)
    for line in lines:
        line.rstrip()
        console.print(line)
    return file.getvalue()


def statement_lines(
    statements: Iterable[Statement], width: int, label_width: int = _LABEL_WIDTH, *, verbose: bool = False
) -> list[Text]:
    """Return the statements as lines, with the labels in a column on the left and the texts wrapped beside them."""
    statements = list(statements)
    label_lengths = [len(statement.label) for statement in statements]
    margin = max([label_width, *label_lengths]) + 1
    text_width = max(20, width - margin)
    lines = []
    for statement in statements:
        label = statement.label
        style = _LABEL_STYLES.get(label, "bold")
        texts = [plain(text) for text in _wrap(statement, text_width)]
        if statement.excerpt:
            texts += excerpt_lines(statement.excerpt, text_width, is_whole=verbose)
        for text in texts:
            lines.append(Text.assemble(plain(label.ljust(margin), style), text))
            label = ""  # only the first line has it
    return lines


def _sections(report: ReportText, width: int) -> Iterator[list[Text]]:
    """Yield the lines of each section, from the top. Some may be empty."""
    findings = report.findings
    yield _heading(report, width)
    yield statement_lines(report.caveats(), width)
    answer = list(report.answer())
    if report.shows_grid:
        yield grid_lines(report, width)
    if chart := chart_of(findings):
        yield _chart_lines(chart, width)
    if rows := report.comparison():
        yield _table_lines(rows)
    if "side" in findings.axes:
        yield statement_lines(report.failures(answer), width)
    else:
        yield statement_lines(report.failures(answer), width, label_width=2)
    for heading, output in report.outputs():
        yield [plain(heading, "bold"), *(plain(f"  {line}") for line in output.splitlines())]
    for heading, diff in report.diffs():
        yield [plain(heading, "bold"), *diff_lines(diff)]
    yield diff_lines(report.file_diff)
    if findings.culprits:  # the answer is the last thing on the screen
        yield statement_lines([*report.files(), *report.scope()], width)
        yield statement_lines(answer, width, verbose=report.verbose)
    else:
        yield statement_lines([*report.scope(), *answer, *report.files()], width, verbose=report.verbose)


def _heading(report: ReportText, width: int) -> list[Text]:
    """Return the title and the setting, on one line if they fit."""
    title = plain(report.title, "bold")
    setting = report.setting
    if report.shows_grid:
        setting += f"   {report.effort}"
    one_line = Text.assemble(title, "   ", plain(setting))
    if len(one_line) <= width:
        return [one_line]
    return [title, plain(setting)]


def _table_lines(rows: list[list[str]]) -> list[Text]:
    """Return the lines of a table whose first row is its headings."""
    table = [[plain(heading, "bold") for heading in rows[0]]]
    for row in rows[1:]:
        table.append([plain(text) for text in row])
    return aligned(table)


def _chart_lines(chart: Chart, width: int) -> list[Text]:
    """Return the chart's title, and a line for each bar."""
    figure_width = max(len(bar.figure) for bar in chart.bars)
    ratio_width = max(len(bar.ratio) for bar in chart.bars)
    rows = []
    for bar in chart.bars:
        rows.append([plain(bar.label), plain(bar.figure.rjust(figure_width)), plain(bar.ratio.rjust(ratio_width))])

    free_width = width - widest(aligned(rows)) - len(GAP)
    longest = max(10, min(40, free_width))
    for row, bar in zip(rows, chart.bars):
        length = max(1, round(bar.share * longest))
        if bar.failed:
            row.append(plain("#" * length, "red"))
        else:
            row.append(plain("=" * length, "green"))
    return [plain(chart.title, "bold"), *aligned(rows)]


def _wrap(statement: Statement, width: int) -> list[str]:
    """Return a statement's text in lines. A command stays fit to be copied into a shell."""
    text = printable(statement.text)
    if statement.label == "Command":
        return [text]
    if statement.label == "Next":
        return _wrap_command(text, width)
    return wrapped(text, width, keeping=statement.code)


def _wrap_command(command: str, width: int) -> list[str]:
    """Return a shell command in lines that are continued with backslashes."""
    lines = []
    line = ""
    for argument in _ARGUMENT.findall(command):
        if line and len(line) + len(argument) + 2 > width:
            lines.append(line + "\\")
            line = ""
        line += f"{argument} "
    return [*lines, line]
