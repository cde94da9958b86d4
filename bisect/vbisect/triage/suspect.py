"""A package that a bug report may be about."""

from dataclasses import dataclass, field
from datetime import timedelta

from vbisect.model.release import Release, newest_of

BRANCH_TO_RELEASE = timedelta(days=180)  # so long after a report, a release may still be what it was made on


@dataclass
class Suspect:
    """A package of the index, and what a report says of its releases."""

    name: str
    releases: list[Release]
    weight: int = 0  # the higher, the likelier
    is_discussed: bool = True  # it is more than a row in a list of what is installed
    bad: list[Release] = field(default_factory=list)  # the likeliest first
    good: list[Release] = field(default_factory=list)  # the newest first
    installed: list[Release] = field(default_factory=list)  # those that the reporter has, by the title or a listing
    is_runner_up: bool = False  # the second guess at the package of a report that names none
    is_blamed: bool = False  # the report says that a release of it broke things

    @property
    def reported(self) -> list[Release]:
        """Return the releases that the report speaks of, the bad ones first."""
        return [*self.bad, *self.good]

    @property
    def newest(self) -> Release:
        """Return its newest release."""
        return newest_of(self.releases)
