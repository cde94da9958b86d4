"""The formats of a report. Each renderer is imported when it is needed."""

import msgspec

from vbisect.errors import InputError
from vbisect.model.findings import Findings

SUFFIXES = {".txt": "table", ".log": "table", ".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}


def render(
    findings: Findings, format: str = "table", *, width: int = 80, colour: bool = False, verbose: bool = False
) -> str:
    """Return the findings as "table", "markdown", "json" or "html". Only a table heeds the keywords."""
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(findings), indent=1).decode() + "\n"
    if format == "markdown":
        from vbisect.reports.markdown import render_markdown

        return render_markdown(findings)
    if format == "html":
        from vbisect.reports.html import render_html

        return render_html(findings)
    if format != "table":
        raise InputError(f"there is no format `{format}`", "choose table, markdown, json or html")
    if width < 1:
        raise InputError(f"the width must be above 0, not {width}", "as in width=80")
    if findings.job == "show" and len(findings.cells) == 1:
        from vbisect.reports.cell_view import render_cell

        return render_cell(findings, width, colour=colour)
    from vbisect.reports.terminal import render_terminal

    return render_terminal(findings, width, colour=colour, verbose=verbose)
