"""An edit to a file is judged by its effect: afterwards, no way to install it may get what the pins keep out."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.judges.observation import Observation
from vbisect.model.requirement import allows, parsed
from vbisect.model.specifiers import clauses_of
from vbisect.pins.allowed_versions import AllowedVersions
from vbisect.redaction import anonymize

_LONGEST_REASON = 100
_END_OF_PART = re.compile(r"[:;,.] | \(")


@dataclass(frozen=True)
class Refusal:
    """Why no edit of the file will do, and what the user can do instead."""

    message: str


def edited_file(allowed_versions: AllowedVersions, reasons: Mapping[str, str]) -> PinFile | Refusal:
    """Return the file with the pins worked in, or why that cannot be done. Nothing is written.

    `reasons` maps each pin to the comment that goes beside it.
    """
    file_name = allowed_versions.file.path.name
    for pin, reason in reasons.items():
        comment = anonymize(reason)
        name = parsed(pin).name
        if place := allowed_versions.file.decided_elsewhere.get(name):
            return Refusal(f"no edit of the lists in {file_name} would hold {name}; {pin} belongs in {place}")
        try:
            allowed_versions = _with_pin(allowed_versions, pin, comment)
        except InputError as error:
            return Refusal(f"{file_name} cannot be edited ({error.message}); add {pin} by hand")
        if list_names := allowed_versions.lists_not_enforcing(pin):
            return Refusal(f"an edit of {file_name} would not hold {name}; add {pin} to {list_names[0]} by hand")
        if bounds := allowed_versions.contradiction(name):
            return Refusal(
                f"with {pin}, {file_name} would ask for {bounds}, which nothing meets; loosen that line first"
            )
    return allowed_versions.file


def _with_pin(allowed_versions: AllowedVersions, pin: str, comment: str) -> AllowedVersions:
    """Return what the file allows once its entries are narrowed, and the pin is added to each list that needs it."""
    file = allowed_versions.file.edited(pin, comment, [])
    allowed_versions = dataclasses.replace(allowed_versions, file=file)
    for list_name in allowed_versions.lists_not_enforcing(pin):
        if list_name in allowed_versions.lists_not_enforcing(pin):  # it may include a list that now has the pin
            file = file.edited(pin, comment, [list_name])
            allowed_versions = dataclasses.replace(allowed_versions, file=file)
    return allowed_versions


def reasons_for(pins: Sequence[str], failures: Sequence[Observation]) -> dict[str, str]:
    """Return the comment for each pin, which quotes a failure that each of its clauses keeps out."""
    reasons = {}
    for pin in pins:
        messages = []
        for clause in clauses_of(pin):
            if failure := _failure_avoided_by(parsed(pin).name, clause, pins, failures):
                messages.append(failure.message)
        quoted = "; ".join(map(brief, dict.fromkeys(messages)))
        reasons[pin] = "avoids " + (quoted or "releases that were not seen to work")
    return reasons


def _failure_avoided_by(
    name: str, clause: str, pins: Sequence[str], failures: Sequence[Observation]
) -> Observation | None:
    """Return a failure that a clause such as `<2` keeps out; if possible, one that the other pins do not."""
    avoided = [failure for failure in failures if _keeps_out(name + clause, failure)]
    # Of equals, the one nearest to the bound wins.
    avoided.sort(key=lambda failure: Version(failure.packages[name]), reverse=clause.startswith(">"))

    def count_pins_against(failure: Observation) -> int:
        """Return how many of the pins keep the failure out."""
        return len([pin for pin in pins if _keeps_out(pin, failure)])

    return min(avoided, key=count_pins_against, default=None)


def _keeps_out(pin: str, observation: Observation) -> bool:
    """Return whether the pin forbids a version that was installed for the observation."""
    requirement = parsed(pin)
    version = observation.packages.get(requirement.name)
    return version is not None and not allows(requirement, version)


def brief(message: str) -> str:
    """Return a failure's message without as many of its last parts as it takes to fit in a comment."""
    ends = [part.start() for part in _END_OF_PART.finditer(message)]
    fitting = [end for end in [*ends, len(message)] if end <= _LONGEST_REASON]
    return message[: max(fitting, default=0)] or "a failure"
