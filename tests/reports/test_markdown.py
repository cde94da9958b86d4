"""The report for a GitHub issue, as a Markdown parser reads it."""

import pytest
from markdown_it import MarkdownIt

from tests.support.findings import findings_for
from tests.support.grids import drawn
from vbisect.reports.formats import render
from vbisect.reports.markdown import GITHUB_LIMIT

HOSTILE = "</details><img src=x> `` ``` | **bold** [a](b) @someone #1"


def html_of(findings):
    """Return the HTML that the Markdown report turns into."""
    return MarkdownIt("commonmark").enable("table").render(render(findings, "markdown"))


def test_the_answer_comes_first_then_the_table_then_folded_details():
    page = html_of(findings_for(drawn("..AA", "....")))

    assert page.index("Breaks") < page.index("<table>") < page.index("<details>") < page.index("Linux x86_64")
    assert page.count("uv run python repro.py") == page.count("<details>") >= 3


def test_users_text_stays_text():
    page = html_of(findings_for(drawn(".A"), signature=HOSTILE, output=f"```\n{HOSTILE}\n````"))

    assert "<img" not in page and "<strong>bold" not in page and 'href="b"' not in page
    assert page.count("</details>") == page.count("<details>")
    # It shows in the answer and in the output.
    assert page.count("&lt;/details&gt;&lt;img src=x&gt; `` ``` | **bold** [a](b) @someone #1") == 2


@pytest.mark.slow
@pytest.mark.lengthy
def test_it_stays_under_githubs_limit():
    stairs = drawn(*("." * row + "A" * (45 - row) for row in range(45)))

    text = render(findings_for(stairs, output=("x" * 500 + "\n") * 100), "markdown")

    assert len(text) < GITHUB_LIMIT
    assert text.count("<details>") == text.count("</details>") > 0
