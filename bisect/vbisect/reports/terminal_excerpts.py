"""The few lines of a diff or of release notes that a terminal shows below a statement."""

import re
import textwrap

from rich.text import Text

from vbisect.reports.notation import counted, printable
from vbisect.reports.statements.statement import Excerpt
from vbisect.reports.terminal_text import diff_lines, plain, wrapped

_MOST_DIFF_LINES = 6
_MOST_TEXT_LINES = 4
_ENTRY_START = re.compile(r"(?m)^[-+*] |\n\n")


def excerpt_lines(excerpt: Excerpt, width: int, *, is_whole: bool) -> list[Text]:
    """Return the lines of an excerpt. Unless it `is_whole`, they are the start of a diff, or short notes, or none."""
    if excerpt.language == "diff":
        lines = _dedented(excerpt.text.splitlines())
        if is_whole:
            return diff_lines("\n".join(lines))
        if not excerpt.is_telling:
            return []
        return _start_of_diff(_changed_code(lines))
    if is_whole:
        return [plain(line) for line in excerpt.text.splitlines()]
    lines = []
    for entry in _ENTRY_START.split(printable(excerpt.text)):
        lines += wrapped(" ".join(entry.split()), width)
    if len(lines) > _MOST_TEXT_LINES:
        return []
    return [plain(line) for line in lines]


def _changed_code(lines: list[str]) -> list[str]:
    """Return the changed lines of a diff, without comments and docstrings unless there is nothing else."""
    changed = [line for line in lines if line.startswith(("+", "-")) and line[1:].strip()]
    code = []
    is_in_docstring = {"+": False, "-": False}
    for line in changed:
        sign = line[0]
        text = line[1:].strip()
        if not (is_in_docstring[sign] or text.startswith(("#", '"""'))):
            code.append(line)
        if text.count('"""') == 1:
            is_in_docstring[sign] = not is_in_docstring[sign]
    return code or changed


def _start_of_diff(changed: list[str]) -> list[Text]:
    """Return the first removed and the first added lines, and a line that counts the rest."""
    removed = [number for number, line in enumerate(changed) if line.startswith("-")]
    added = [number for number, line in enumerate(changed) if line.startswith("+")]
    removed = removed[: max(_MOST_DIFF_LINES // 2, _MOST_DIFF_LINES - len(added))]
    added = added[: _MOST_DIFF_LINES - len(removed)]
    shown = [changed[number] for number in sorted(removed + added)]
    lines = diff_lines("\n".join(_dedented(shown)))
    if rest := len(changed) - len(shown):
        lines.append(plain(f"  and {counted(rest, 'more line')}, which -v shows", "dim"))
    return lines


def _dedented(lines: list[str]) -> list[str]:
    """Return the lines of a diff without the indentation that all share. A line of dots stands for a gap."""
    code = textwrap.dedent("".join(f"{line[1:]}\n" for line in lines if line != "...")).split("\n")
    rest = iter(code)
    dedented = []
    for line in lines:
        if line != "...":
            line = f"{line[:1]} {next(rest)}"
        dedented.append(line)
    return dedented
