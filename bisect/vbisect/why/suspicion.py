"""Which differences a failure points to, and in which order to suspect the others."""

import ast
import re
from collections.abc import Iterable, Sequence

from vbisect.why.differences import Difference
from vbisect.why.needs import lost_parameters

_WORD = re.compile(r"[A-Za-z_]\w*")
# A frame of a traceback, as Python or pytest prints it. Its groups are the file in the cell and the function.
_FRAME = re.compile(r"<site-packages>[/\\]([\w./\\-]+\.py)(?:\", line \d+,? in (\S+)|:\d+:(?: in (\S+))?)?")
_QUOTED = re.compile(r"""['"`]([\w./-]+)['"`]|([\w.]+)\(\)""")
_MISSING_ATTRIBUTE = re.compile(r"'(\w+)' (?:object )?has no attribute '(\w+)'")


def named_by_error(differences: Iterable[Difference], message: str) -> list[Difference]:
    """Return the differences that an error's own words name, those that it names best first."""
    quoted = ["".join(places) for places in _QUOTED.findall(message)]
    words = {word for text in quoted for word in _WORD.findall(text)}
    scores = {difference: _score_of_naming(difference, message, quoted, words) for difference in differences}
    best = max(scores.values(), default=0)
    return [difference for difference, score in scores.items() if score and score == best]


def _score_of_naming(difference: Difference, message: str, quoted: Sequence[str], words: set[str]) -> int:
    """Return how well an error names a difference, and 0 if it does not."""
    if not difference.is_in_good:
        return 0
    if not difference.name:
        is_named = difference.module in quoted or any(difference.path.endswith(f"/{text}") for text in quoted)
        return 3 * (is_named and not difference.is_in_bad)
    owner = difference.name.rpartition(".")[0]
    if owner and difference.name in quoted:
        return 6
    is_in_named_place = owner in words or (not owner and difference.module in quoted)
    if lost_parameters(difference) & words:
        return 2 + 2 * bool(difference.own_names & words) + is_in_named_place
    if missing := _MISSING_ATTRIBUTE.search(message):
        lost = _attributes_set_by(difference.good) - _attributes_set_by(difference.bad)
        if missing[2] in lost:
            return 2 + (owner == missing[1])
    if difference.own_names & words and not difference.is_in_bad:
        return 2 + is_in_named_place
    return int(bool(difference.own_names & words) and (is_in_named_place or not owner))


def by_suspicion(differences: Iterable[Difference], output: str, script: str) -> list[Difference]:
    """Return the differences, the likeliest first, by the failure's traceback and by the words that the repro uses."""
    frames = _frames_in(output)
    files = {path for path, _ in frames}
    words = set(_WORD.findall(script))

    def suspicion(difference: Difference) -> int:
        """Return a number that is higher for a likelier difference."""
        in_traceback = any((difference.path, name) in frames for name in difference.own_names)
        changed_words = _words_in(difference.good) ^ _words_in(difference.bad)
        return (
            8 * in_traceback
            + 3 * (difference.path in files)
            + 2 * len(words.intersection(difference.name.split(".")))
            + min(3, len(changed_words & words))
            + 2 * bool(difference.name and difference.is_changed)
        )

    return sorted(differences, key=suspicion, reverse=True)


def in_traceback(differences: Iterable[Difference], output: str) -> list[Difference]:
    """Return the functions that differ, and that a traceback passes through."""
    frames = _frames_in(output)
    return [each for each in differences if each.name and any((each.path, name) in frames for name in each.own_names)]


def _frames_in(output: str) -> set[tuple[str, str]]:
    """Return the file and the function of each frame of the cell's in a run's tracebacks."""
    return {(path.replace("\\", "/"), one or other) for path, one, other in _FRAME.findall(output)}


def _attributes_set_by(statements: Iterable[ast.stmt]) -> set[str]:
    """Return the attributes that some statements assign to."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    return {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}


def _words_in(statements: Iterable[ast.stmt]) -> set[str]:
    """Return the names, attributes and keywords in some statements."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    words = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg")}
    return {word for word in words if isinstance(word, str)}
