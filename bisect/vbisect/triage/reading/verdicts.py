"""Whether a sentence says that a version works or fails."""

import itertools
import re
from collections.abc import Sequence
from typing import Literal

# "since": bad, and the release before it is good. "until": good, and the release before it is bad.
# "after": good, and the release after it is bad.
Verdict = Literal["", "good", "bad", "since", "until", "after"]

_WORKS = re.compile(
    r"(?i)\b(fine|works?|worked|working|ok|okay|pass(es|ed)?|good|fixed|fixes|well|helps|correct(ly)?|succe\w+"
    r"|expected|used to|no (problem|issue|error)s?)\b"
)
_FAILS = re.compile(
    r"(?i)\b(fail|br[eo]a?k|crash|error|raise|throw|bug|regress|wrong|incorrect|slow|hang|die|segfault|bad)|Error\b"
)
_NEGATED = re.compile(r"(?i)\b(not|no longer|stop(s|ped)|never)\b|n't")
_NOT_SEEN = re.compile(r"(?i)(unable to|\bnot|n't|cannot) (be )?(repro|happen|occur)")
# What turns a word for failing around: "does not ", "without any "
_DENIAL = re.compile(r"(?i)(\bnot?|n't|\bwithout|\bnever) (?!longer|work)(\w+ ){0,3}\w*$")
_GOING_BACK = re.compile(r"(?i)\b(downgrad|revert|roll(ed|ing)? ?back|back to|pin(ned|ning)?\b)")
_SINCE = re.compile(r"(?i)\b(since|starting|as of|introduced|beginning|regression in|new in)\b|>=")
_BEFORE = re.compile(r"(?i)\b(before|prior to|below|older than|earlier than)\b|<(?!=)")
_FIXED_IN = re.compile(r"(?i)\b(fixed|resolved) in( [\w.-]+){0,2}$")
_COMPARED_WITH = re.compile(r"(?i)\b(than|compared (to|with)|regression from)\b")
_NEAR = 5  # tokens


def verdict_at(tokens: Sequence[str], place: int, clause: str, context: str) -> Verdict:
    """Return what a clause says of the version at that place among its tokens.

    `context` is the rest of the sentence, where that has no version of its own.
    """
    nearby = range(max(0, place - _NEAR), min(len(tokens), place + _NEAR + 1))
    number_places = [index for index in nearby if is_number(tokens[index])]
    if verdict := _verdict_in_move(tokens, place, number_places, clause):
        return verdict

    start = nearby.start
    for index in number_places:
        if index < place:
            start = index + 1
    words_before = " ".join(tokens[start:place])
    if _FIXED_IN.search(words_before) and not _NEGATED.search(clause):
        return "until"
    if _BEFORE.search(words_before) and _is_a_bound_on_failing(clause):
        return "until"
    if _BEFORE.search(words_before):
        return "since"
    if _COMPARED_WITH.search(words_before):
        return "good"
    if tokens[start:place][-1:] == [">"] and verdict_of(clause) == "bad":
        return "after"
    next_word = "".join(tokens[place + 1 : place + 2])
    is_onward = re.search(r"(?i)\bfrom\b", words_before) and next_word in ("on", "onward", "onwards", "forward")
    is_start = _SINCE.search(words_before) or is_onward
    if re.search(rf"`[\w.-]+ ?>= ?{re.escape(tokens[place])}`", clause) and verdict_of(clause) != "bad":
        is_start = False  # a requirement says nothing by itself
    if is_start and not _WORKS.search(_NEGATED.split(clause)[0]):
        return "since"
    return verdict_of(clause, context)


def _is_a_bound_on_failing(clause: str) -> bool:
    """Return whether a clause such as "it fails with lib < 2" bounds the releases that fail, not those that work."""
    verdict = verdict_of(clause)
    is_subject = not verdict and bool(re.match(r"[# `]{0,9}[\w.-]{1,60} ?<[^a-z]{1,30} [a-z]", clause))
    return "<" in clause and not _WORKS.search(clause) and (verdict == "bad" or is_subject)


def _verdict_in_move(tokens: Sequence[str], place: int, number_places: Sequence[int], clause: str) -> Verdict:
    """Return the verdict on one end of a move such as "from 1.0 to 2.0", or nothing if the version is no such end."""
    for first, second in itertools.pairwise(number_places):
        if place not in (first, second) or not _is_move(tokens, first, second):
            continue
        good_place = first
        if _GOING_BACK.search(clause):
            good_place = second
        if place == good_place:
            return "good"
        return "bad"
    return ""


def _is_move(tokens: Sequence[str], first: int, second: int) -> bool:
    """Return whether the numbers at two places are joined by an arrow, by "from" and "to", or by "between"."""
    opening = tokens[max(0, first - 3) : first]
    middle = tokens[first + 1 : second]
    return "->" in middle or "→" in middle or ("from" in opening and "to" in middle) or "between" in opening


def verdict_of(clause: str, context: str = "") -> Verdict:
    """Return whether a clause tells of working or of failing; if of neither, whether its context does."""
    for text in (clause, context):
        failure = _FAILS.search(text)
        is_failure_denied = failure and _DENIAL.search(text[: failure.start()])
        if _GOING_BACK.search(text) or is_failure_denied or _NOT_SEEN.search(text):
            return "good"
        if failure or _NEGATED.search(text):
            return "bad"
        if _WORKS.search(text) or "previous" in clause.lower():
            return "good"
        if re.search(r"(?i)\bup(grad|dat)", text):
            return "bad"
    return ""


def is_number(token: str) -> bool:
    """Return whether a token may be a version, as "v2" and "1.x" may, and the factor "3.5x" may not."""
    return bool(re.match(r"v?\d(?!.*\dx$)", token))
