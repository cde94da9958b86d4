"""The stretches of statements in which two forms of one function differ."""

import ast
import difflib
from collections.abc import Collection
from typing import NamedTuple

from vbisect.why.differences import FUNCTIONS, Difference, Statements, meaning_of, with_body

_SHORTEST_LINES = 12


class Hunk(NamedTuple):
    """Some statements of a function's body in the good release, and those that the bad one has in their place."""

    start: int  # among the statements of the bad form
    good: Statements
    bad: Statements


def hunks_of(difference: Difference) -> list[Hunk]:
    """Return the hunks in the body of a long function. Anything else has none."""
    if not (difference.name and len(difference.good) == len(difference.bad) == 1):
        return []
    (good,), (bad,) = difference.good, difference.bad
    if not (isinstance(good, FUNCTIONS) and isinstance(bad, FUNCTIONS)):
        return []
    if (bad.end_lineno or 0) - bad.lineno < _SHORTEST_LINES:
        return []
    matcher = difflib.SequenceMatcher(None, list(map(meaning_of, good.body)), list(map(meaning_of, bad.body)), False)
    hunks = []
    for tag, start, end, bad_start, bad_end in matcher.get_opcodes():
        is_docstring = end == bad_end == 1 and ast.get_docstring(bad) is not None
        if tag != "equal" and not is_docstring:
            hunks.append(Hunk(bad_start, tuple(good.body[start:end]), tuple(bad.body[bad_start:bad_end])))
    return hunks


def with_hunks_put_back(difference: Difference, hunks: Collection[Hunk]) -> Statements:
    """Return the bad form of a function with just these hunks as in the good one."""
    (function,) = difference.bad
    assert isinstance(function, FUNCTIONS)
    body = list(function.body)
    for hunk in sorted(hunks, key=lambda hunk: hunk.start, reverse=True):
        body[hunk.start : hunk.start + len(hunk.bad)] = hunk.good
    return (with_body(function, body),)
