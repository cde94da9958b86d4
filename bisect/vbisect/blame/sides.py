"""The two environments that `blame` starts from. They come from `lock_sides` or from `date_sides`."""

from dataclasses import dataclass
from datetime import datetime

from vbisect.errors import Inconclusive
from vbisect.execution.packages import Packages
from vbisect.model.environment import Environment, Hole
from vbisect.model.request import Request


@dataclass(frozen=True)
class Revision:
    """A git revision that has no lock."""

    name: str
    day: datetime  # of its commit

    def __str__(self) -> str:
        """Return its name, with its day."""
        return f"{self.name} ({self.day:%Y-%m-%d})"


SideSpec = str | Revision | datetime | None  # a lock file, a revision, a date, or today

SIDE_LABELS = ("good", "bad")


@dataclass(frozen=True)
class Sides:
    """The environment that is said to work, and the one that is said not to."""

    good: Environment
    bad: Environment
    notes: tuple[str, ...]
    names: dict[str, str]  # of "good" and "bad", for people
    days: tuple[datetime, datetime | None] | None = None  # if they are dates; a bad day of None is today


def resolve_side(packages: Packages, request: Request, label: str) -> Environment:
    """Return the environment of the "good" or the "bad" side, or raise `Inconclusive` if it has none."""
    resolved = packages.resolve(request)
    if isinstance(resolved, Hole):
        message = f"the {label} side cannot be installed on Python {request.python.short_version}: {resolved.reason}"
        raise Inconclusive(message, "try the Python that it was made for, with --python")
    return resolved
