"""The search for the fewest differences that, put back, make the bad release behave as the good one."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vbisect.why.differences import Alignment, Difference
from vbisect.why.hunks import Hunk, hunks_of, with_hunks_put_back
from vbisect.why.needs import Needs
from vbisect.why.shrinking import shrink
from vbisect.why.suspicion import by_suspicion, in_traceback, named_by_error

_MOST_ERRORS_FOLLOWED = 6
_MOST_LISTED = 5
_MOST_HUNKS = 12


class OutOfBudget(Exception):
    """No further mix may run."""


class Sighting(NamedTuple):
    """How a mix did."""

    passed: bool
    message: str = ""  # of its failure
    output: str = ""


class Cure(NamedTuple):
    """The differences that were seen to cure the failure, with the hunks that are enough if it is one function."""

    differences: Sequence[Difference]
    hunks: Sequence[Hunk] = ()


# Given the files that differ from the bad release's, it runs the mix. It may raise OutOfBudget.
RunMix = Callable[[Mapping[str, bytes | None]], Sighting]


@dataclass
class CureSearch:
    """Runs mixes of one alignment. `failure` is that of the bad release, and `script` the repro's text."""

    alignment: Alignment
    run_mix: RunMix
    failure: Sighting
    script: str = ""
    _sightings: dict[frozenset[Difference], Sighting] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.needs = Needs(self.alignment.differences)

    def find(self) -> Cure | None:
        """Return the smallest cure that was seen within the budget, or None if there is none worth listing."""
        cure = None
        with contextlib.suppress(OutOfBudget):
            differences = self._first_cure()
            while differences:
                cure = Cure(differences)
                for fewer in shrink(differences, self._cures):
                    cure = Cure(fewer)
                # What came along with them may be the cause, and they only what brought it.
                brought = self._ordered(self.needs.closure(cure.differences).difference(cure.differences))
                is_smaller = self.needs.closure(brought) < self.needs.closure(cure.differences)
                differences = []
                if is_smaller and self._could_be_the_cause(brought, cure.differences) and self._cures(brought):
                    differences = brought
            if cure:
                listed = self._as_errors_name_them(cure.differences)
                cure = Cure([*self._named_among_needs(listed), *listed])
            if cure and len(cure.differences) == 1:
                cure = Cure(cure.differences, self._needed_hunks(cure.differences[0]))
        if cure is None or len(cure.differences) > _MOST_LISTED:
            return None
        return cure

    def _first_cure(self) -> list[Difference]:
        """Return the first of ever larger sets of differences that cures it, the likeliest first; or none."""
        everything = self.alignment.differences
        named = named_by_error(everything, self.failure.message)
        of_code = [each for each in everything if each.is_in_good and not each.is_native]
        changed = [each for each in of_code if each.is_changed]
        guesses = [named, named + in_traceback(changed, self.failure.output), changed, of_code, everything]
        for guess in guesses:
            if guess and (cure := self._following_errors(guess)):
                first = [each for each in named if each in cure]
                return first + self._ordered(set(cure) - set(first))
        return []

    def _following_errors(self, start: Sequence[Difference]) -> list[Difference]:
        """Return some differences with those that each further error names, once they cure it; or none."""
        chosen = list(dict.fromkeys(start))
        for _ in range(_MOST_ERRORS_FOLLOWED):
            sighting = self._sighting(chosen)
            if sighting.passed:
                return chosen
            put_back = self.needs.closure(chosen)
            others = [each for each in self.alignment.differences if each not in put_back]
            more = named_by_error(others, sighting.message)
            if not more or sighting.message == self.failure.message:
                break
            chosen += more
        return []

    def _could_be_the_cause(self, brought: Sequence[Difference], listed: Sequence[Difference]) -> bool:
        """Return whether what some differences need is worth a trial alone. It is not if the error names those."""
        named = named_by_error(self.alignment.differences, self.failure.message)
        return bool(brought) and not set(listed) <= set(named)

    def _as_errors_name_them(self, differences: Sequence[Difference]) -> list[Difference]:
        """Return the same mix, listed by what errors have named. Two that need each other are one mix."""
        messages = dict.fromkeys(sighting.message for sighting in self._sightings.values())
        named = [each for message in messages for each in named_by_error(self.alignment.differences, message)]
        listed = []
        for difference in differences:
            alike = [each for each in named if self.needs.closure([each]) == self.needs.closure([difference])]
            if difference in named or not alike:
                listed.append(difference)
            else:
                listed.append(alike[0])
        return listed

    def _named_among_needs(self, listed: Sequence[Difference]) -> list[Difference]:
        """Return what the error says is missing, if that only came back since the listed differences need it."""
        brought = self.needs.closure(listed).difference(listed)
        named = named_by_error(self.alignment.differences, self.failure.message)
        if len(named) != 1 or named[0].is_in_bad:
            return []
        return [each for each in named if each in brought]

    def _needed_hunks(self, difference: Difference) -> list[Hunk]:
        """Return the fewest hunks of a function that cure it, or none if they cannot be told apart."""
        hunks = hunks_of(difference)
        others = self.needs.closure([difference]) - {difference}

        def cures(some: Sequence[Hunk]) -> bool:
            """Return whether it passes with just these hunks put back."""
            partly = {difference: with_hunks_put_back(difference, some)}
            return self.run_mix(self.alignment.mix(others, partly)).passed

        if not 1 < len(hunks) <= _MOST_HUNKS:
            return []
        *_, needed = shrink(hunks, cures)
        # All of them were never run together, and the function's head may be what matters.
        if len(needed) == len(hunks) or not cures(needed):
            return []
        return sorted(needed, key=lambda hunk: hunk.start)

    def _ordered(self, differences: set[Difference] | frozenset[Difference]) -> list[Difference]:
        """Return the differences, the likeliest first, and otherwise in the order of the files."""
        in_order = [each for each in self.alignment.differences if each in differences]
        return by_suspicion(in_order, self.failure.output, self.script)

    def _cures(self, differences: Sequence[Difference]) -> bool:
        """Return whether it passes with those put back, and all that they need."""
        return self._sighting(differences).passed

    def _sighting(self, differences: Sequence[Difference]) -> Sighting:
        """Return how it does with those put back, and all that they need. No mix runs twice."""
        put_back = self.needs.closure(differences)
        if put_back not in self._sightings:
            self._sightings[put_back] = self.run_mix(self.alignment.mix(put_back))
        return self._sightings[put_back]
