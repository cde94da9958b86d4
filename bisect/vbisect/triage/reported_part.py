"""Judging other releases by the part of a draft's behaviour that the report is about."""

import dataclasses
import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from vbisect.judges.observation import Judge, Observation
from vbisect.judges.signatures import normalize, type_of
from vbisect.judges.tracebacks import last_raised
from vbisect.model.environment import Environment
from vbisect.model.outcome import PASS
from vbisect.model.repro import Run

_LEAST_LIKENESS = 0.5
_LEAST_LIKENESS_ACROSS_CLASSES = 0.7
_TELLS_OF_REMOVAL = re.compile(r"(?i)Import|NotFound|Warning|remov|deprecat|no longer|renamed|has no attribute")
_WORDS_AROUND = 5
_MOST_WORDS = 1000


@dataclass(frozen=True)
class ReportedOutput:
    """Passes a run that prints what the good release does in place of the reported text, whatever else differs."""

    comparing: Judge
    good_parts: frozenset[str]  # as `_joined` writes them

    def __call__(self, environment: Environment, runs: tuple[Run, ...]) -> Observation:
        """Return the observation of an environment's runs."""
        observation = self.comparing(environment, runs)
        measurement = observation.measurement
        if observation.is_wanted_failure or not measurement or any(run.status != 0 for run in runs):
            return observation
        printed = "".join(_joined(_words_of(line)) for line in str(measurement.value).split("\n"))
        if not all(part in printed for part in self.good_parts):
            return observation
        measurement = dataclasses.replace(measurement, message="", diff="")
        return dataclasses.replace(observation, outcomes=(PASS,) * len(runs), measurement=measurement)


def by_reported_output(judge: Judge, good: Observation, bad: Observation, pattern: str) -> Judge:
    """Return a judge of just the lines that the bad release prints as reported, where the good one has others."""
    if not (good.measurement and bad.measurement and good.measurement.baseline.compare == "output"):
        return judge
    before = str(good.measurement.value).split("\n")
    after = str(bad.measurement.value).split("\n")
    good_parts: set[str] = set()
    for tag, start, end, bad_start, bad_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        reported = [place for place in range(bad_start, bad_end) if re.search(pattern, after[place])]
        if tag == "equal" or not reported:
            continue
        if end - start == bad_end - bad_start:
            for place in reported:
                good_parts.update(_differing_parts(before[start + place - bad_start], after[place]))
        else:
            good_parts.update(_joined(_words_of(line)) for line in before[start:end])
    if not good_parts:
        return judge
    return ReportedOutput(judge, frozenset(good_parts))


def _differing_parts(good_line: str, bad_line: str) -> list[str]:
    """Return the stretches of a good line that the bad one has otherwise, each with a few words around it."""
    good = _words_of(good_line)
    bad = _words_of(bad_line)
    if max(len(good), len(bad)) > _MOST_WORDS:
        return [_joined(good)]
    groups = difflib.SequenceMatcher(None, good, bad, autojunk=False).get_grouped_opcodes(_WORDS_AROUND)
    return [_joined(good[group[0][1] : group[-1][2]]) for group in groups]


def _words_of(line: str) -> list[str]:
    """Return the words, spaces and signs of a line, with a mark for each of its ends."""
    return ["\n", *re.findall(r"\w+|\W", line), "\n"]


def _joined(words: Iterable[str]) -> str:
    """Return the words as a text that is only found in another where the same words are whole."""
    return "".join(f"\0{word}\0" for word in words)


def is_reworded(seen: Observation, later: Observation) -> bool:
    """Return whether a later release fails at the same line of the draft, with the same error in other words.

    Its class may be another only if the message is nearly the same.
    """
    if not _fail_at_one_line(seen, later):
        return False
    if type_of(seen.outcome.signature) == type_of(later.outcome.signature):
        return _likeness(seen, later) >= _LEAST_LIKENESS
    return _likeness(seen, later) >= _LEAST_LIKENESS_ACROSS_CLASSES


def deliberate_error(seen: Observation, later: Observation) -> str:
    """Return the class of an unlike error that a later release raises itself, at the same line of the draft; or ""."""
    if not (later.run and _fail_at_one_line(seen, later)) or _likeness(seen, later) >= _LEAST_LIKENESS:
        return ""
    raised = last_raised(later.run.stderr)
    kind = type_of(later.outcome.signature)
    if raised is None or kind == type_of(seen.outcome.signature) or _TELLS_OF_REMOVAL.search(later.message):
        return ""
    last_frame = raised.frames.rpartition('File "')[2]
    if last_frame.startswith("<site-packages>") and re.search(r"(?m)^\s*raise ", last_frame):
        return kind
    return ""


def _fail_at_one_line(seen: Observation, later: Observation) -> bool:
    """Return whether two runs end in an exception at the same line of the draft."""
    if not (seen.run and later.run and seen.run.site) or seen.measurement or later.outcome.kind != "fail":
        return False
    return seen.run.site == later.run.site


def _likeness(one: Observation, other: Observation) -> float:
    """Return the share of words that the messages of two errors have in common, without their classes."""
    first, second = (re.findall(r"\w+", normalize(each.message).lower())[1:] for each in (one, other))
    return difflib.SequenceMatcher(None, first, second).ratio()
