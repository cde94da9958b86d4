"""A report's Markdown as its title, its prose and its blocks."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markdown_it import MarkdownIt

LONGEST_LINE = 2000  # that is read as words; this keeps every pattern linear
URL = re.compile(r"\w{1,9}://\S+")
_TO_LAST_SENTENCE = re.compile(r".{1000,}[.!?;] ")
# Not between a name and its version.
_TO_LAST_GAP = re.compile(r"(?i).{1000,}\s(?=[a-z]{2})(?!(?:versions?|is|from|to|and|or)\b)(?=.{10})")
# What `gh issue view` prints before the body.
_GH_HEADER = re.compile(r"title:\t(.*)\n(?:[\w-]+:\t.*\n)*--\n")
# Colour codes, control characters and invisible spaces.
_ESCAPES = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f\u200b\ufeff]")
# "lib.go()```": a fence that closes at the end of a line of code.
_LATE_FENCE = re.compile(r"(?m)^([^`\n]*[^`\s>])```[ \t]*$")
# "<details>", "</b>", "<!-- a hint -->"
_TAG = re.compile(r"<!--.{0,300}?-->|</?(?:details|summary|pre|code|b|p|br|sub|strong|h\d)\b[^<>]{0,80}>")
# "## Steps", "**Output**", "Expected", "What I get:"
_HEADING = re.compile(r"(?i) {0,3}(#|\*\*|[*-]? ?(expected|actual)\b)|.{1,60}:$")
# "Expected behaviour", but not "Expected and actual behaviour".
_WISH = re.compile(r"(?i)(?!.*\b(actual|instead|but|got|observed))\W{0,9}(expected|what did you expect|desired)")
# "[python]", "{.python}"
_BRACKETED = re.compile(r"^[\[{]\.?(\w+)[\]}]")
_CODE_SPAN = re.compile(r"(`[^`]{1,1000}`)")
# An item of a checklist, unless it gives a version as in "- [x] lib version: 2.0".
_CHECKBOX = re.compile(r"\s*[-*] \[[ xX]\](?!.{1,60}[Vv]ersion ?: v?\d)")
# "import lib", "from lib import go", ">>> ", "In [1]: ", "$ lib"
_LOOSE_CODE = re.compile(
    r"import [\w.]+(?: as \w+|(?:, ?[\w.]+)*)\s*$|from [\w.]+ import [\w(*]|>>> |In \[\d+\]: |\$ \w"
)


class Piece(NamedTuple):
    """A block of code or output, or one line of prose."""

    text: str
    is_block: bool = False
    language: str = ""
    caption: str = ""  # the line of prose before it
    is_loose: bool = False  # code with no fence, which is among the prose too
    is_wish: bool = False  # it is under a heading such as "Expected behaviour"


@dataclass(frozen=True)
class Document:
    """A report's title, and its pieces in their order."""

    title: str
    pieces: tuple[Piece, ...]  # blocks, and the lines of prose between them

    @property
    def blocks(self) -> list[Piece]:
        """Return the blocks of code or output."""
        return [piece for piece in self.pieces if piece.is_block]

    @property
    def prose(self) -> str:
        """Return the text outside the blocks."""
        return "\n".join(piece.text for piece in self.pieces if not piece.is_block)

    @property
    def lines(self) -> list[str]:
        """Return every line of the prose and of the blocks, each once."""
        lines = []
        for piece in self.pieces:
            if not piece.is_loose:
                lines += lines_of(piece.text)
        return lines


def lines_of(text: str) -> list[str]:
    """Return the lines of a text, with long ones in several parts."""
    lines: list[str] = []
    for line in text.split("\n"):
        lines.extend(_parts_of(line))
    return lines


def _parts_of(line: str) -> Iterator[str]:
    """Yield a line in parts that are short enough to be read. An archive may put a whole report on one."""
    start = 0
    while len(line) - start > LONGEST_LINE:
        end = start + LONGEST_LINE
        part = _TO_LAST_SENTENCE.match(line, start, end) or _TO_LAST_GAP.match(line, start, end)
        if part:
            end = part.end()
        yield line[start:end]
        start = end
    yield line[start:]


def read_document(text: str) -> Document:
    """Return the title and the pieces of a report's Markdown."""
    text = _ESCAPES.sub("", text).replace("\xa0", " ")
    if header := _GH_HEADER.match(text):
        text = f"# {header[1]}\n{text[header.end() :]}"
    lines = _LATE_FENCE.sub(r"\1\n```", text).split("\n")
    if "<!--" in text:
        lines = _without_comments(lines)
    pieces = tuple(_with_captions(_pieces_of(lines)))
    title = ""
    if pieces and not pieces[0].is_block:
        title = pieces[0].text.strip("# ")[:300]
    return Document(title, pieces)


def _parser() -> MarkdownIt:
    """Return a Markdown parser that finds blocks, and leaves their text alone."""
    return MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])


def _without_comments(lines: Sequence[str]) -> list[str]:
    """Return the lines with HTML comments blanked.

    A template's comments have examples in them. Other HTML is not read as such: it would swallow the fences inside it.
    """
    kept = list(lines)
    for token in _parser().parse("\n".join(lines)):
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            after_comment = token.content.partition("-->")[2].strip()
            kept[start:end] = [after_comment] + [""] * (end - start - 1)
    return kept


def _with_captions(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yield each piece with the line of prose before it, and with whether its heading tells of a wish."""
    caption = ""
    is_wish = False
    for piece in pieces:
        if not piece.is_block and _HEADING.match(piece.text):
            is_wish = bool(_WISH.match(piece.text))
        yield piece._replace(caption=caption, is_wish=is_wish)
        if not piece.is_block:
            caption = piece.text
        elif not piece.is_loose:
            caption = ""


def _pieces_of(lines: Sequence[str]) -> Iterator[Piece]:
    """Yield each fenced block, and the pieces between them."""
    start = 0
    indented_blocks: list[tuple[range, str]] = []
    for token in _parser().disable("html_block").parse("\n".join(lines)):
        if token.type == "code_block" and token.map:
            indented_blocks.append((range(*token.map), token.content))
        elif token.type == "fence" and token.map:
            yield from _between_fences(lines, range(start, token.map[0]), indented_blocks)
            start = token.map[1]
            indented_blocks = []
            after_fence = token.info.strip()
            if _LOOSE_CODE.match(after_fence):
                yield Piece(f"{after_fence}\n{token.content}", is_block=True)
            else:
                language = _BRACKETED.sub(r"\1", after_fence.lower())
                yield Piece(token.content, is_block=True, language=language)
    yield from _between_fences(lines, range(start, len(lines)), indented_blocks)


def _between_fences(lines: Sequence[str], span: range, indented_blocks: Sequence[tuple[range, str]]) -> Iterator[Piece]:
    """Yield the indented blocks, the unfenced code and the lines of prose in a span of rows."""
    block_starting_at = {rows.start: text for rows, text in indented_blocks}
    indented_rows: set[int] = set()
    for rows, _ in indented_blocks:
        indented_rows.update(rows)
    loose_end = 0
    is_one_line = len(lines) <= 2 and not "".join(lines[1:]).strip()  # then the whole report follows a checkbox
    for row in span:
        if row in block_starting_at:
            yield Piece(block_starting_at[row], is_block=True)
        if row in indented_rows or (_CHECKBOX.match(lines[row]) and not is_one_line):
            continue
        if row >= loose_end and _LOOSE_CODE.match(lines[row][:LONGEST_LINE]):
            loose_end = _next_heading(lines, range(row, span.stop))
            yield Piece("\n".join(lines[row:loose_end]), is_block=True, is_loose=True)
        for part in _parts_of(lines[row]):
            text = _without_html(part).rstrip()
            if text.strip("-=_ "):
                yield Piece(text)


def _without_html(line: str) -> str:
    """Return a line of prose as it is shown. What stands in backticks is shown as it is written."""
    parts = _CODE_SPAN.split(line)
    parts[::2] = [html.unescape(_TAG.sub("", part)) for part in parts[::2]]
    return "".join(parts)


def _next_heading(lines: Sequence[str], span: range) -> int:
    """Return the row of the first heading in a span, or else the span's end."""
    for row in span:
        if lines[row].startswith(("##", "**")):
            return row
    return span.stop
