"""Writes GitHub's Markdown so that a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from vbisect.reports.notation import printable
from vbisect.reports.statements.statement import Statement

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$]")
# The sign in `@someone`, `#1`, `:smile:` or `https://`. A space of no width after it keeps GitHub from acting on it.
_TRIGGER = re.compile(r"([@#:])(?=\w|//)")


def escaped(text: str) -> str:
    """Return the text in one line, in which nothing can format, link, or notify anybody."""
    text = printable(text).replace("\n", " ").replace(" -> ", " → ")
    text = _SPECIAL.sub(r"\\\g<0>", text)
    return _TRIGGER.sub(r"\1&#8203;", text)


def inline_code(text: str) -> str:
    """Return the text as a span of code that nothing in it can end."""
    ticks = "`" * (_most_ticks_in_a_row(text) + 1)
    body = printable(text).replace("\n", " ")
    if "`" in text:
        body = f" {body} "
    return f"{ticks}{body}{ticks}"


def fenced(text: str, language: str) -> str:
    """Return the text as a block of code that nothing in it can end."""
    fence = "`" * max(3, _most_ticks_in_a_row(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Return a table whose first row is its headings."""
    headings, *body = ["| " + " | ".join(map(escaped, row)) + " |" for row in rows]
    rule = "|" + " --- |" * len(rows[0])
    return "\n".join([headings, rule, *body])


def paragraphs(parts: Iterable[str]) -> str:
    """Return the parts that are not empty, with a blank line between them."""
    return "\n\n".join(part for part in parts if part)


def collapsed(summary: str, parts: Iterable[str]) -> str:
    """Return the parts folded away behind a summary. That is HTML, so its special characters become entities."""
    summary = re.sub(r"[^\w .,:+-]", lambda character: f"&#{ord(character[0])};", printable(summary))
    return f"<details><summary>{summary}</summary>\n\n{paragraphs(parts)}\n\n</details>"


def bullets(statements: Iterable[Statement]) -> str:
    """Return the statements as a list. One with an empty or indented label is nested below the one before it."""
    lines: list[str] = []
    for statement in statements:
        label = statement.label
        body = _with_inline_code(statement.text, statement.code)
        if not label:
            lines.append(f"  - {body}")
        elif lines and label != label.strip():
            lines.append(f"  - {label.strip()} {body}")
        else:
            lines.append(f"- **{escaped(label)}** {body}")
    return "\n".join(lines)


def _with_inline_code(text: str, code: Sequence[str]) -> str:
    """Return the text with each of the `code` parts set as code, and the rest escaped."""
    if not any(code):
        return escaped(text)
    for piece in code:  # it gets backticks that fit it
        text = text.replace(f"`{piece}`", piece)
    longest_first = sorted(filter(None, code), key=len, reverse=True)
    alternatives = "|".join(map(_pattern_of, longest_first))
    body = ""
    for piece in re.split(f"({alternatives})", text):
        if piece and piece in code:
            body += inline_code(piece)
        else:
            body += escaped(piece)
    return body


def _pattern_of(piece: str) -> str:
    """Return a pattern that finds a piece of code. A bare name is only found as a whole word."""
    if piece.isidentifier():
        return rf"\b{piece}\b"
    return re.escape(piece)


def _most_ticks_in_a_row(text: str) -> int:
    """Return the length of the longest run of backticks in the text, as it will be printed."""
    return max(map(len, re.findall("`+", printable(text))), default=0)
