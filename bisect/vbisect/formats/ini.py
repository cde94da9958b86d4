"""Where the values of an INI file are, such as setup.cfg or tox.ini, so that an edit can leave all else as it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]+")
_SECTION = re.compile(r"\[(.+?)\]")
_KEY = re.compile(r"([^\s=:#;][^=:]*?)\s*[=:][ \t]*")
_INLINE_COMMENT = re.compile(r"\s+#.*|\s+$")


class Value(NamedTuple):
    """The value of one key, as offsets into the text."""

    lines: list[tuple[int, int]]  # the start and end of each line that says something, without its comment
    end: int  # of its last such line, with the comment; or of the key's line


def values_in(text: str) -> dict[tuple[str, str], Value]:
    """Return the value of each key, by its section and its name. A name has `_` in place of `-`."""
    values: dict[tuple[str, str], Value] = {}
    section = ""
    current = None
    for line in _meaningful_lines(text):
        start = line.start()
        if line[0][0].isspace():
            start += len(line[0]) - len(line[0].lstrip())
        elif header := _SECTION.match(line[0]):
            section = header[1].strip()
            current = None
        elif key := _KEY.match(line[0]):
            current = (section, key[1].lower().replace("-", "_"))
            values[current] = Value([], line.end())
            start += key.end()
        if current is None:
            continue
        lines = values[current].lines
        if content := _INLINE_COMMENT.sub("", text[start : line.end()]):
            if not content.startswith("#"):
                lines.append((start, start + len(content)))
        values[current] = Value(lines, line.end())
    return values


def texts_of(text: str, value: Value | None) -> list[str]:
    """Return the lines of a value, which has none if it is missing."""
    if value is None:
        return []
    return [text[start:end] for start, end in value.lines]


def _meaningful_lines(text: str) -> Iterator[re.Match[str]]:
    """Yield the lines that are neither blank nor comments."""
    for line in _LINE.finditer(text):
        if line[0].strip() and not line[0].lstrip().startswith(("#", ";")):
            yield line
