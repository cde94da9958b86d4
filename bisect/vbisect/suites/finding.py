"""Choosing, from all that a project's files say, how to run its tests and what to install for them."""

from collections.abc import Collection, Iterator
from pathlib import Path

from vbisect.model.interpreter import Interpreter
from vbisect.suites.dependencies import listed_for_developers, listed_for_tests
from vbisect.suites.install_lines import nox_suite, workflow_suite
from vbisect.suites.suite import Suite
from vbisect.system.cache import Cache
from vbisect.system.processes import Processes


class Suites:
    """Reads the project in a folder."""

    def __init__(self, processes: Processes, cache: Cache) -> None:
        self._processes = processes
        self._cache = cache

    def of_tools(self, folder: Path, python: Interpreter) -> Suite | None:
        """Return the suite that tox or hatch runs, or None if neither has one."""
        from vbisect.suites.hatch import hatch_suite
        from vbisect.suites.tox import tox_suite

        with self._cache.scratch() as scratch:
            suite = tox_suite(folder, python, self._processes, scratch)
            return suite or hatch_suite(folder, self._processes, scratch)


def listed_suite(
    folder: Path, groups: Collection[str], extras: Collection[str], *, has_dev_group: bool
) -> Suite | None:
    """Return the likeliest list of test dependencies, or None. A group `dev` wins over all that is less plain."""

    def candidates() -> Iterator[Suite | None]:
        """Yield the lists, the likeliest first."""
        yield from listed_for_tests(folder, groups, extras)
        yield nox_suite(folder)
        if not has_dev_group:
            yield from listed_for_developers(folder, extras)
            yield workflow_suite(folder)

    return next(filter(None, candidates()), None)
