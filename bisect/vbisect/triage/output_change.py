"""Whether the difference between two outputs is the one that a report describes."""

import ast
import difflib
import re
from collections.abc import Sequence
from typing import Literal

from vbisect.judges.noise import NOISE
from vbisect.model import python_code
from vbisect.redaction import redact
from vbisect.triage.matching import LONGEST_PATTERN, escaped, is_quoted_error
from vbisect.triage.reading.symptom import Symptom, error_in, spaced
from vbisect.triage.reading.syntax import strings_in

# Of two releases, those that the report speaks of. With "any", the good one need not print anything that is right.
ReportedSides = Literal["both", "bad", "neither", "any"]

_MOST_LINES = 500
_LINES_BEFORE = 2
_SHORT = 5  # characters
# Of lines that are compared in order to tell whether they are two results of the same code.
_SHORTEST_ALIKE = 8
_LONGEST_ALIKE = 300
_MOST_ALIKE = 10
_LEAST_LIKENESS = 0.75
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,16}")
_CLASS = re.compile(r"<class '([\w.]+)'>")
# "a.py:3:1: " at the start of a linter's finding.
_PLACE_IN_FILE = re.compile(r"^\S+:\d+(:\d+)?:? ")


def quoted_lines(symptom: Symptom, script: str, output: str, other_output: str = "") -> list[str]:
    """Return the lines of a script's output that the report quotes, less those that the other output has too."""
    lines = _lines_only_in(output, other_output)[:_MOST_LINES]
    given = _input_lines(script)
    return [line for line in lines if line.strip() not in given and _is_quoted(symptom, line)]


def pattern_of_change(
    symptom: Symptom, script: str, good: str, bad: str, sides: ReportedSides, *, is_good_newer: bool
) -> str | None:
    """Return a pattern for a script's bad output, or None if the way that it differs is not the report's.

    The pattern is empty if no one line of the bad output has the difference.
    """
    gained = _lines_only_in(bad, good)
    lost = _lines_only_in(good, bad)
    quoted = quoted_lines(symptom, script, bad, good)
    given = _input_lines(script)
    expected = _expected_among(symptom, [line for line in lost if line.strip() not in given], quoted)

    if sides == "any":
        is_reported = _are_the_complaint(symptom, quoted, bad) and not _gives_another_result(symptom, script, bad)
    elif symptom.exceptions:
        # A draft prints this in place of failing, once the exception counts as a result.
        stopped_raising = sides == "both" and any(f"raises {kind}" in lost for kind in symptom.named)
        is_reported = bool(quoted) or stopped_raising
    elif sides == "both":
        is_quoted = bool(quoted or expected) or _is_passage_quoted(symptom, script, good, bad)
        is_reported = is_quoted or _fits_without_quotes(symptom, good, bad)
    elif _has_expected_value(symptom, expected) and not _has_expected_value(symptom, gained):
        # A short value may be in any sentence.
        is_reported = bool(quoted) or _has_expected_value(symptom, [line for line in expected if len(line) > _SHORT])
    elif sides == "bad" and expected:
        is_reported = bool(quoted)
    else:  # any old release may differ in some way, and be no more right
        is_break = symptom.once_worked and not is_good_newer and not expected
        is_reported = bool(quoted) and is_break and not _gives_another_result(symptom, script, bad)

    if not is_reported:
        return None
    if quoted:
        return _pattern_of_line(max(quoted, key=len))
    if gained:
        return _pattern_of_line(gained[0])
    return ""


def _input_lines(script: str) -> set[str]:
    """Return the lines of the files and texts in a script. Most of what a formatter writes is just these."""
    tree = python_code.parse(script)
    if tree is None:
        return set()
    texts = [text for text in strings_in(tree) if "\n" in text]
    return {line.strip() for line in "\n".join(texts).split("\n")}


def _is_passage_quoted(symptom: Symptom, script: str, good: str, bad: str) -> bool:
    """Return whether the report quotes a change with the lines before. A formatter may just repeat a line."""
    before = good.split("\n")[:_MOST_LINES]
    after = bad.split("\n")[:_MOST_LINES]
    for tag, _, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        passage = "\n".join(after[max(0, start - _LINES_BEFORE) : end])
        if tag != "equal" and symptom.quotes(passage) and spaced(passage) not in spaced(script):
            return True
    return False


def _expected_among(symptom: Symptom, lines: Sequence[str], quoted: Sequence[str]) -> list[str]:
    """Return the lines of a good output that the report has. If it has the bad ones exactly, these must be so too."""
    is_exact = bool(quoted) and all(_is_verbatim(symptom, line) for line in quoted)
    allowed = [line for line in lines if any(map(symptom.allows, _spellings(line)))]
    return [line for line in allowed if not is_exact or _is_verbatim(symptom, line)]


def _has_expected_value(symptom: Symptom, lines: Sequence[str]) -> bool:
    """Return whether the report says of one of these lines of output that it should get it."""
    spellings = [spelling for line in lines for spelling in _spellings(line) if re.search(r"\w", spelling)]
    return any(spaced(spelling) in symptom.expected_values for spelling in spellings)


def _is_verbatim(symptom: Symptom, line: str) -> bool:
    """Return whether the report has a line of output with the same white space."""
    return any(spelling.strip().strip("'\"") in symptom.verbatim for spelling in _spellings(line))


def _are_the_complaint(symptom: Symptom, changed: Sequence[str], output: str) -> bool:
    """Return whether lines are the last or the most of those that the report quotes. The others only lead up to it."""
    quoted = [line for line in output.split("\n") if _is_quoted(symptom, line)]
    return bool(changed) and (quoted[-1] in changed or 2 * len(changed) >= len(quoted))


def _gives_another_result(symptom: Symptom, script: str, output: str) -> bool:
    """Return whether the report has a result besides this output. Then this one may be right, or a third wrong."""
    if symptom.expected_values.strip():
        return True
    known = spaced(f"{script}\n{output}")
    others = [line.strip() for line in symptom.verbatim.split("\n")[:_MOST_LINES] if spaced(line) not in known]
    others = [line for line in others if len(line) <= _LONGEST_ALIKE]
    printed = [line.strip() for line in output.split("\n") if _SHORTEST_ALIKE <= len(line.strip()) <= _LONGEST_ALIKE]
    for line in printed[-_MOST_ALIKE:]:
        alike = difflib.get_close_matches(line, others, cutoff=_LEAST_LIKENESS)
        if any(not any(spaced(spelling) in spaced(other) for spelling in _spellings(line)) for other in alike):
            return True
    return False


def _spellings(line: str) -> list[str]:
    """Return a line of output as a report may have it: as it is, as a string in quotes prints, or as a class's name."""
    spellings = [_steady_part(line), *_CLASS.findall(line)]
    match python_code.parse(line.strip()):
        case ast.Module(body=[ast.Expr(value=ast.Constant(value=str(text)))]):
            spellings.append(_steady_part(text))
    return spellings


def _lines_only_in(text: str, other: str) -> Sequence[str]:
    """Return the lines of a text that are not blank, and that the other lacks."""
    other_lines = set(other.split("\n"))
    return [line for line in text.split("\n") if line.strip() and line not in other_lines]


def _is_quoted(symptom: Symptom, line: str) -> bool:
    """Return whether the report quotes a line of output. If it quotes exceptions, the line must have one of them."""
    if not symptom.exceptions:
        return any(map(symptom.quotes, _spellings(line)))
    error = error_in(line)
    return error is not None and is_quoted_error(symptom, error)


def _fits_without_quotes(symptom: Symptom, good: str, bad: str) -> bool:
    """Return whether a report may mean this change though it quotes no line of it.

    It must quote no results at all, or have every new word: prose often has just the word that changed.
    """
    if symptom.headline - {"flaky"}:
        return False  # its title is of another kind of problem
    new_words = set(re.findall(r"\w+", bad)) - set(re.findall(r"\w+", good))
    return not symptom.has_values or all(map(symptom.quotes, new_words))


def _steady_part(line: str) -> str:
    """Return the longest stretch of a line that has no noise, and no place in a file, which depends on the file."""
    parts = _ADDRESS.sub(NOISE, _PLACE_IN_FILE.sub("", line)).split(NOISE)
    return max(parts, key=len)[:500]


def _pattern_of_line(line: str) -> str:
    """Return a pattern for a whole line of output, whatever its noise; for a long one, for its start."""
    line = redact(line)
    parts = line[:LONGEST_PATTERN].split(NOISE)
    pattern = "^" + ".*".join(map(escaped, parts))
    if len(line) <= LONGEST_PATTERN:
        pattern += "$"
    return pattern
