"""A difference as a report shows it, with the lines of the real files."""

import ast
import difflib
import io
import itertools
import tokenize
from collections.abc import Sequence
from typing import Literal

from vbisect.model.findings import CodeChange
from vbisect.why.differences import Alignment, Difference, Statements
from vbisect.why.hunks import Hunk
from vbisect.why.needs import lost_parameters

_MOST_LINES = 120
_WIDEST = 300
_LARGEST_TEXT = 1 << 20


def described(
    alignment: Alignment, difference: Difference, hunks: Sequence[Hunk] = (), *, is_fix: bool, tested: bool
) -> CodeChange:
    """Return the change from the earlier release to the later one. If it `is_fix`, the later one is the good one.

    With `hunks`, its diff has only those.
    """
    good_lines = _lines_of(alignment.good.get(difference.path, b""), difference.path)
    bad_lines = _lines_of(alignment.bad.get(difference.path, b""), difference.path)
    spans = [(range(len(good_lines)), range(len(bad_lines)))]
    if hunks:
        spans = [(_span(hunk.good), _span(hunk.bad)) for hunk in hunks]
    elif difference.name:
        spans = [(_span(difference.good), _span(difference.bad))]
    is_before, is_after = difference.is_in_good, difference.is_in_bad
    before, after = good_lines, bad_lines
    if is_fix:
        is_before, is_after = is_after, is_before
        before, after = after, before
        spans = [(bad, good) for good, bad in spans]

    diff: list[str] = []
    changed_lines = []
    for old, new in spans:
        lines, first = _diff(before[old.start : old.stop], after[new.start : new.stop])
        diff += ["...", *lines]
        if new:
            changed_lines.append(new.start + min(first, len(new) - 1) + 1)
    if len(diff) > _MOST_LINES:
        diff = [*diff[:_MOST_LINES], "..."]
    kind: Literal["changed", "removed", "added"] = "changed"
    line = next(iter(changed_lines), _span(difference.bad).start + 1)
    if not is_after:
        kind = "removed"
        line = spans[0][0].start + 1
    elif not is_before:
        kind = "added"
    lost: tuple[str, ...] = ()
    if not is_fix:
        lost = tuple(sorted(lost_parameters(difference)))
    return CodeChange(difference.path, difference.name, kind, line, "\n".join(diff[1:]), tested, lost)


def _lines_of(content: bytes, path: str) -> list[str]:
    """Return the lines of a file, of which a binary or a very large one has none."""
    if b"\0" in content or len(content) > _LARGEST_TEXT:
        return []
    encoding = "utf-8"
    if path.endswith(".py"):
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        except SyntaxError:
            return []
    return [line.decode(encoding, "replace")[:_WIDEST] for line in content.splitlines()]


def _span(statements: Statements) -> range:
    """Return the indexes of the lines that some statements stand on, decorators included. Of a class, its head."""
    if not statements:
        return range(0)
    first = statements[0]
    last = statements[-1]
    start = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
    end = last.end_lineno or last.lineno
    if isinstance(last, ast.ClassDef) and not hasattr(last.body[0], "lineno"):
        bases: list[ast.expr | ast.keyword] = [*last.bases, *last.keywords]
        end = max([last.lineno, *(base.end_lineno or 0 for base in bases)])
    return range(start - 1, end)


def _diff(before: Sequence[str], after: Sequence[str]) -> tuple[list[str], int]:
    """Return the lines of a diff with no headers, and how many lines at the start are alike."""
    lines = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]
    shown = []
    for line in lines:
        if line.startswith("@@"):
            line = "..."
        shown.append(line)
    alike = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, after))
    return shown, len(list(alike))
