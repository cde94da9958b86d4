"""Styled text for a terminal, and its layout in columns."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from rich.text import Text

from vbisect.reports.notation import printable

GAP = "  "  # between columns
_DIFF_STYLES = {"+": "green", "-": "red"}
_GLUE = "\0"  # stands for a space at which no line may break; `printable` leaves none in a text
# A test's id with parameters, which may have spaces in it; or a command in backticks.
_UNBROKEN = re.compile(r"::\w+\[[^\]]{1,300}\]|`(?:vbisect|uv|pip|git|poetry|pdm|--)[^`]{1,300}`")


def plain(text: str, style: str = "") -> Text:
    """Return the text in one style, with nothing in it taken as markup or obeyed by the terminal."""
    return Text(printable(text), style)


def widest(lines: Sequence[Text]) -> int:
    """Return the length of the longest line."""
    return max(len(line) for line in lines)


def aligned(table: list[list[Text]]) -> list[Text]:
    """Return a line for each row, with its fields padded to the width of their columns."""
    widths = [widest(column) for column in zip(*table)]
    lines = []
    for row in table:
        fields = [Text.assemble(field, " " * (width - len(field))) for field, width in zip(row, widths)]
        lines.append(Text(GAP).join(fields))
    return lines


def wrapped(text: str, width: int, *, keeping: Iterable[str] = ()) -> list[str]:
    """Return a text in lines. None breaks within a word, a test's id, a command, or a short part of `keeping`."""
    text = _UNBROKEN.sub(lambda match: match[0].replace(" ", _GLUE), text)
    for part in keeping:
        if part and len(part) < width // 2:
            text = text.replace(part, part.replace(" ", _GLUE))
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in lines]


def diff_lines(diff: str) -> list[Text]:
    """Return the lines of a diff, with additions in green and removals in red."""
    return [plain(line, _DIFF_STYLES.get(line[:1], "")) for line in diff.splitlines()]
