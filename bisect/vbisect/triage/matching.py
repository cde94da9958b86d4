"""Whether a failure is the one that a bug report describes, and a pattern that finds it again."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vbisect.judges.observation import Observation
from vbisect.judges.repro_errors import remedy_for_repro_error
from vbisect.judges.signatures import normalize, parts_of, without_exit_status, without_other_failures
from vbisect.judges.tracebacks import last_raised
from vbisect.model.outcome import Kind
from vbisect.model.repro import Run
from vbisect.redaction import HIDDEN, redact
from vbisect.triage.reading.symptom import Draft, Error, Symptom, error_in

LONGEST_PATTERN = 120
_COMPARED_WORDS = 14
_LEAST_QUOTED_WORDS = 4
_LEAST_LIKENESS = 0.6
# One word tells two of these apart.
_TERSE = ("NameError", "ImportError", "ModuleNotFoundError", "FileNotFoundError", "AttributeError", "KeyError")
# Where a message begins to vary: a version, an address or a folder.
_VARYING = re.compile(r"\d+\.\d|0x|<[\w-]+>/")


class FailureMatch(NamedTuple):
    """How to recognise a failure that fits a report."""

    pattern: str  # for the matrix's key `match`
    is_sure: bool  # if not, it counts only where the report says that things changed
    is_likely: bool = False  # or where it is seen in the very release that is reported


def match_for_draft(symptom: Symptom, draft: Draft, observation: Observation) -> FailureMatch | None:
    """Return how to recognise a draft's failure if it may be the reported one, or else None."""
    if draft.expects:
        if observation.outcome.kind == "fail" and re.search(draft.expects, observation.message):
            return FailureMatch(draft.expects, is_sure=True)
        return None
    match = match_failure(symptom, observation)
    if draft.is_guess and not (match and match.is_sure):
        return None
    return match


def surely_shows_bug(symptom: Symptom, draft: Draft, observation: Observation) -> bool:
    """Return whether a draft's run surely failed as the report describes."""
    match = match_for_draft(symptom, draft, observation)
    return match is not None and match.is_sure


def match_failure(symptom: Symptom, observation: Observation) -> FailureMatch | None:
    """Return how to recognise an observed failure if it may be the reported one, or else None."""
    kind = observation.outcome.kind
    if pattern := _pattern_of_crash_or_hang(symptom, kind):
        return FailureMatch(pattern, is_sure=True)
    run = observation.run
    if kind not in ("fail", "crash") or not run:
        return None
    if run.stopped == "memory":
        if {"hang", "memory"} & symptom.complaints:
            return FailureMatch("^stopped at the memory limit", is_sure=True)
        return None

    first_part, *later_parts = parts_of(observation.message)
    errors = [error for error in map(error_in, [first_part, *later_parts]) if error]
    for error in errors:
        if is_quoted_error(symptom, error):
            return FailureMatch(_pattern_of(str(error)), is_sure=True)
    last_words = without_exit_status(first_part)
    if not errors:
        quoted = _quoted_start(symptom, [*_error_lines(run), last_words, *later_parts])
        if quoted:
            return FailureMatch(_pattern_of(quoted), is_sure=True)

    if remedy_for_repro_error(observation.outcome, run):
        return None
    if symptom.exceptions:
        return _match_similar_exception(symptom, errors)
    return _match_unquoted_failure(symptom, errors, last_words or observation.outcome.signature, run)


def _pattern_of_crash_or_hang(symptom: Symptom, kind: Kind) -> str:
    """Return a pattern for the crashes and hangs that a report speaks of, if the outcome is one; or else nothing."""
    patterns = {}
    if "crash" in symptom.complaints:
        patterns["crash"] = "^SIG[A-Z]+"
    if "hang" in symptom.complaints:
        patterns["timeout"] = "^still running"
    if kind not in patterns:
        return ""
    return "|".join(patterns.values())


def _error_lines(run: Run) -> list[str]:
    """Return those of the last lines of stderr that start like "error:" or "fatal:"."""
    return [line for line in run.stderr.splitlines()[-40:] if re.match(r"(?i)\W*(error|fatal)", line)]


def _match_similar_exception(symptom: Symptom, errors: Sequence[Error]) -> FailureMatch | None:
    """Return an unsure match if the first of a run's errors is like one that the report quotes, or else None."""
    if errors and any(_is_similar(quoted, errors[0]) for quoted in symptom.exceptions):
        return FailureMatch(_pattern_of(str(errors[0])), is_sure=False)
    return None


def _match_unquoted_failure(
    symptom: Symptom, errors: Sequence[Error], last_words: str, run: Run
) -> FailureMatch | None:
    """Return a match for a report that quotes no exception, or None.

    It is sure if the report's own assertion failed, and unsure if the report only says that something fails.
    """
    message = last_words
    is_assertion = "AssertionError: assert" in last_words
    if errors:
        message = str(errors[0])
        if errors[0].kind == "AssertionError" and run.site.startswith("assert"):
            is_assertion = True
    if is_assertion:
        return FailureMatch(_pattern_of(message), is_sure=True)
    if "failure" not in symptom.complaints or {"crash", "hang"} & symptom.complaints:
        return None
    if symptom.named and not any(error.kind in symptom.named for error in errors):
        return None
    is_telling = bool(errors) and errors[0].kind not in _TERSE and _was_raised_in_a_package(run)
    is_likely = is_telling and symptom.foretells_failure
    return FailureMatch(_pattern_of(message), is_sure=False, is_likely=is_likely)


def _was_raised_in_a_package(run: Run) -> bool:
    """Return whether the exception that ended a run came from a package's code, and not from the draft's."""
    raised = last_raised(run.stderr)
    return raised is not None and "<site-packages>" in raised.frames


def is_quoted_error(symptom: Symptom, error: Error) -> bool:
    """Return whether an error is one of those that the report quotes."""
    return any(_is_same(quoted, error) for quoted in symptom.errors)


def _is_same(quoted: Error, error: Error) -> bool:
    """Return whether two errors are one. A report may cut a message short, or go on with words of its own."""
    if not quoted.kind.endswith(error.kind):
        return False
    # An exception with no message is given its line of code, in backticks.
    are_both_bare = not quoted.message and error.message[:1] in ("", "`")
    if are_both_bare or not _first_words(quoted.message + error.message):
        return True
    pairs = list(zip(_first_words(quoted.message), _first_words(error.message)))
    return bool(pairs) and all(one == other for one, other in pairs)


def _is_similar(quoted: Error, error: Error) -> bool:
    """Return whether two errors are much alike.

    A traceback from the reporter's own program has other names in it than the small example.
    """
    if quoted.kind != error.kind or error.kind in _TERSE:
        return False
    likeness = difflib.SequenceMatcher(None, _first_words(quoted.message), _first_words(error.message)).ratio()
    return likeness >= _LEAST_LIKENESS or not quoted.message


def _first_words(message: str) -> list[str]:
    """Return the words by which a message is compared, without numbers and noise."""
    return re.findall(r"[^\W\d]\w*", normalize(message))[:_COMPARED_WORDS]


def _quoted_start(symptom: Symptom, messages: Iterable[str]) -> str:
    """Return the longest start that the report quotes, of the first message that has one; or nothing."""
    for message in messages:
        words = message.split(" ")[:_COMPARED_WORDS]
        while len(words) >= _LEAST_QUOTED_WORDS:
            start = " ".join(words)
            if symptom.quotes(start):
                return start
            words.pop()
    return ""


def escaped(text: str) -> str:
    """Return a pattern for a text, like `re.escape` but fit to be read.

    It may be written to a file, so `.*` stands for a secret.
    """
    parts = [re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", part) for part in redact(text).split(HIDDEN)]
    return ".*".join(parts)


def _pattern_of(message: str) -> str:
    """Return a pattern for a message, up to where it may differ from one run or release to the next."""
    message = redact(message)  # before it is cut
    without_noise = normalize(message)
    before_noise = _common_start(message, without_noise)
    steady = _VARYING.split(without_other_failures(before_noise))[0]
    steady = steady[:LONGEST_PATTERN].rstrip(" (")
    return escaped(steady or without_noise)


def _common_start(text: str, other: str) -> str:
    """Return the characters that two texts start with alike."""
    for index, (character, other_character) in enumerate(zip(text, other)):
        if character != other_character:
            return text[:index]
    return text[: len(other)]
