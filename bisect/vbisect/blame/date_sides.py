"""The two sides of a `blame` by date: one list of requirements, resolved as of two days."""

import dataclasses
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from vbisect.blame.sides import SIDE_LABELS, Sides, resolve_side
from vbisect.errors import Inconclusive
from vbisect.execution.packages import Packages
from vbisect.model.environment import Environment
from vbisect.model.matrix import Matrix
from vbisect.model.request import Request
from vbisect.planning.pythons import Pythons
from vbisect.planning.sources import Sources
from vbisect.system.threads import parallel

_MOST_NAMES_IN_NOTE = 8


def sides_by_date(
    packages: Packages,
    pythons: Pythons,
    sources: Sources,
    matrix: Matrix,
    good_day: datetime,
    bad_day: datetime | None,
    tools: Sequence[str],
) -> Sides:
    """Return what the matrix's requirements and the test tools resolved to on each day. None is today."""
    needs = matrix.needs
    notes = list(needs.notes)
    python = pythons.only(matrix, notes, good_day)
    # A date before the Python's own would only fake failures.
    if python.released > good_day:
        notes.append(f"Python {python.short_version} came out on {python.released:%Y-%m-%d}, so that is the good date")
        good_day = python.released
    if bad_day:
        bad_day = max(bad_day, python.released)
    request = Request.of(python, needs, wheels=sources.wheels(needs.sources, python)).adding(tools)
    sides = resolve_on_days(packages, request, good_day, bad_day, notes)

    undated = _undated_packages(packages, sides.bad)
    if not undated:
        return sides
    names = ", ".join(undated[:_MOST_NAMES_IN_NOTE])
    note = f"the index has no upload times for {names}, so a date cannot choose an older release"
    if not sides.good.differences(sides.bad):
        raise Inconclusive(note, "give two lock files instead")
    return dataclasses.replace(sides, notes=(*sides.notes, note))


def resolve_on_days(
    packages: Packages, request: Request, good_day: datetime, bad_day: datetime | None, notes: Iterable[str]
) -> Sides:
    """Return the sides that one request resolves to on the two days."""
    requests = {"good": request.as_of(good_day), "bad": request.as_of(bad_day)}
    good, bad = parallel(lambda label: resolve_side(packages, requests[label], label), SIDE_LABELS)
    packages.note_yanked(requests["good"], good)
    packages.note_yanked(requests["bad"], bad)
    names = {"good": name_of_day(good_day), "bad": name_of_day(bad_day)}
    return Sides(good, bad, tuple(notes), names, (good_day, bad_day))


def name_of_day(day: datetime | None) -> str:
    """Return the date as a report shows it: with its time, unless that is the end of the day."""
    if day is None:
        return f"{datetime.now(UTC):%Y-%m-%d}"
    return f"{day:%Y-%m-%d %H:%M}".removesuffix(" 23:59")


def _undated_packages(packages: Packages, environment: Environment) -> list[str]:
    """Return the names of the environment's packages whose release the index gives no date."""
    names = []
    for name, version in environment.from_index.items():
        release = packages.catalog.release(name, version)
        if release and not release.day:
            names.append(release.name)
    return names
