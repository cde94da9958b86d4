"""The judge of warnings: a run fails if the user's own code gets one that it does not get in the reference."""

import dataclasses
import re
from collections.abc import Collection, Iterable

from vbisect.judges.observation import Judge, Observation
from vbisect.judges.signatures import normalize, shortened
from vbisect.model.environment import Environment
from vbisect.model.measurement import Baseline, Measurement
from vbisect.model.outcome import Outcome
from vbisect.model.repro import RaisedWarning, Run

# Python shows other warnings anyway. A ResourceWarning depends on when the garbage is collected.
FILTERS = "default::DeprecationWarning,default::PendingDeprecationWarning"
_PRINTED = re.compile(r"(?m)^(\S[^\n]{0,500}?):(\d+): (\w*(?:Warning|Deprecat\w+)\w*): (.*)")
_IN_CELL = re.compile(r"<site-packages>[/\\]([^/\\.]+)")
_VERSION = re.compile(r"\d+(\.\d+)+")
_LONGEST_TEXT = 400
_MOST_WARNINGS = 500


def printed_warnings(stderr: str) -> list[RaisedWarning]:
    """Return the warnings that Python printed."""
    return [RaisedWarning(file, int(line), kind, text) for file, line, kind, text in _PRINTED.findall(stderr)]


def own_warnings(warnings: Iterable[RaisedWarning], own_modules: Collection[str]) -> tuple[RaisedWarning, ...]:
    """Return the first of each kind of warning that points to the user's files, or to those modules of the cell."""
    first: dict[str, RaisedWarning] = {}
    for warning in warnings:
        is_own = not warning.file.startswith("<") or warning.file == "<string>"
        if in_cell := _IN_CELL.match(warning.file):
            is_own = in_cell[1] in own_modules
        if is_own and warning.category != "ResourceWarning" and len(first) < _MOST_WARNINGS:
            text = shortened(warning.text.strip().partition("\n")[0], _LONGEST_TEXT)
            warning = RaisedWarning(warning.file, warning.line, warning.category, text)
            first.setdefault(_identity(warning), warning)
    return tuple(first.values())


class WarningsJudge:
    """Fails a run that the `plain` judge passes, if it has a new warning. The pattern `match` says which count."""

    def __init__(self, plain: Judge, reference: Observation, match: str = "") -> None:
        assert reference.environment
        self._plain = plain
        self._match = match
        self._known = {_identity(warning) for run in reference.runs for warning in run.warnings or ()}
        self.baseline = Baseline("warnings", reference.environment, 1)

    def __call__(self, environment: Environment, runs: tuple[Run, ...]) -> Observation:
        """Return the observation of an environment's runs, with their new warnings as its measurement."""
        observation = self._plain(environment, runs)
        outcomes = list(observation.outcomes)
        if not any(outcome.passed for outcome in outcomes):
            return observation
        measurement = Measurement(self.baseline, "")
        for position, run in enumerate(runs):
            new = sorted(filter(self._is_new, run.warnings or ()), key=_identity)
            if new and outcomes[position].passed:
                outcomes[position] = Outcome("fail", normalize(_text_of(new[0])))
                lines = [f"{_text_of(warning)} (at {_place_of(warning)})" for warning in new]
                measurement = Measurement(self.baseline, "\n".join(lines), message=lines[0])
        is_wanted = observation.is_wanted_failure or bool(measurement.message)
        return dataclasses.replace(
            observation, outcomes=tuple(outcomes), is_wanted_failure=is_wanted, measurement=measurement
        )

    def _is_new(self, warning: RaisedWarning) -> bool:
        """Return whether the reference lacks a warning, and `match` accepts it."""
        return _identity(warning) not in self._known and bool(re.search(self._match, _text_of(warning)))


def _text_of(warning: RaisedWarning) -> str:
    """Return a warning's category and text."""
    return f"{warning.category}: {warning.text}"


def _place_of(warning: RaisedWarning) -> str:
    """Return the file and line that a warning points to."""
    return f"{re.sub('^<site-packages>.', '', warning.file)}:{warning.line}"


def _identity(warning: RaisedWarning) -> str:
    """Return what is the same each time that a warning is raised. A release may reword the version that it names."""
    return _VERSION.sub("N", normalize(_text_of(warning)))
