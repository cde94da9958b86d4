"""Which Pythons a job runs on."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vbisect.errors import InputError, MachineError, NoDownload
from vbisect.execution.machine import Worker
from vbisect.index.catalog import Catalog
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import PYTHON, Matrix
from vbisect.model.python_request import PythonRequest
from vbisect.model.release import BuildPolicy, File, Release
from vbisect.model.repro import Repro
from vbisect.model.requirement import allows, parsed
from vbisect.system.cache import Cache

_INSTALL_HINT = "install it with `uv python install`, pyenv or conda, or choose another with --python"
_PENALTY_FOR_A_LATER_PYTHON = 10_000  # days, so that any earlier Python wins


class _Merit(NamedTuple):
    """How well a Python suits a matrix. The first field counts most, and more is better."""

    requirements_met: int  # the matrix's other requirements of which some release installs
    installable: int  # the releases of its axes that install
    wheels: int  # those that need no build
    is_python_3: bool
    timeliness: int
    version: Version


class Pythons:
    """Finds the Pythons that a matrix names, or chooses one."""

    def __init__(self, worker: Worker, catalog: Catalog, cache: Cache) -> None:
        self._worker = worker
        self._catalog = catalog
        self._cache = cache

    def find(
        self,
        matrix: Matrix,
        axes: Sequence[Sequence[Release]],
        repro: Repro | None,
        notes: list[str],
        day: datetime | None = None,
    ) -> dict[str, Interpreter | None]:
        """Return the matrix's Pythons by their labels. On an axis, one that is not to be had is None.

        If the matrix names none, one is chosen for the releases of its `axes`, and for the `day` of the software.
        """
        if not matrix.python:
            chosen = self._choose(matrix, axes, repro, notes, day)
            return {chosen.short_version: chosen}
        pythons = {}
        for label in matrix.python:
            if len(matrix.python) > 1:  # on an axis, one that cannot be fetched leaves the others
                pythons[label] = self.at_hand(label)
            else:
                pythons[label] = self._worker.find_python(label)
        available = [python for python in pythons.values() if python]
        if not available:
            message = f"Python {' or '.join(pythons)} is not to be had here"
            raise MachineError(message, _INSTALL_HINT, matrix.places.get(PYTHON, ""))
        for label, python in pythons.items():
            request = PythonRequest.parse(label)
            if python and request and len(request.release) > 2 and request.version != python.version:
                notes.append(f"Python {label} is not to be had, so {python.full_version} stands for it")
        self._require_parsable(repro, available)
        return pythons

    def only(
        self, matrix: Matrix, notes: list[str], day: datetime | None = None, releases: Sequence[Release] = ()
    ) -> Interpreter:
        """Return the one Python of a command that takes no more."""
        if len(matrix.python) > 1:
            raise InputError("this command takes one Python", "`vbisect run` compares several", "--python")
        (python,) = self.find(matrix, [releases], None, notes, day).values()
        assert python
        return python

    def at_hand(self, version: str) -> Interpreter | None:
        """Return the Python of that version, or None if it is neither installed nor to be downloaded."""
        try:
            return self._worker.find_python(version)
        except NoDownload:
            return None

    def installed(self) -> list[Interpreter]:
        """Return an installed Python of each series, the newest first."""
        by_series = {python.series: python for python in self._usable()}
        return [by_series[series] for series in sorted(by_series, reverse=True)]

    def nearest_for(self, releases: Sequence[Release], wanted: Interpreter, policy: BuildPolicy) -> Interpreter | None:
        """Return the installed Python nearest to the wanted one on which all the releases install, or None."""

        def distance(python: Interpreter) -> tuple[bool, int]:
            """Return whether it has another major version, and how many minor ones away it is."""
            return python.series[0] != wanted.series[0], abs(python.series[1] - wanted.series[1])

        fitting = []
        for python in [wanted, *self._usable()]:
            if all(release.fit(python, policy).file for release in releases):
                fitting.append(python)
        return min(fitting, key=distance, default=None)

    def oldest(self, matrix: Matrix) -> Interpreter:
        """Return the oldest installed Python that a project allows; where it does not say, from 3.9 on."""
        pythons = self._installed(matrix.needs.requires_python or matrix.requires_python or ">=3.9")
        return min(_tested_among(pythons, matrix), key=lambda python: python.series)

    def syntax_error(self, repro: Repro | None, python: Interpreter) -> str:
        """Return what that Python prints if it cannot parse the repro's script, or nothing."""
        if repro is None or repro.script is None:
            return ""
        source = repro.script.content
        key = "syntax-" + fingerprint(source, python.identity)
        return self._cache.recall_or_compute(key, str, lambda: self._worker.syntax_error(source, python))

    def _usable(self) -> list[Interpreter]:
        """Return the installed Pythons that packages can be installed for."""
        return [python for python in self._worker.pythons() if python.has_installer]

    def _installed(self, requires_python: str) -> list[Interpreter]:
        """Return the installed Pythons in that range. There is at least one, or MachineError is raised."""
        allowed = SpecifierSet(requires_python)
        pythons = [python for python in self._usable() if allowed.contains(python.version, prereleases=True)]
        if not pythons:
            raise MachineError(f"no Python {allowed} is installed", _INSTALL_HINT)
        return pythons

    def _require_parsable(self, repro: Repro | None, pythons: list[Interpreter]) -> None:
        """Raise InputError if none of the Pythons can parse the repro's script."""
        if repro is None or repro.script is None:
            return
        if not all(self.syntax_error(repro, python) for python in pythons):
            return
        error = self.syntax_error(repro, pythons[-1])
        names = ", ".join(python.short_version for python in pythons)
        line = "1"
        if place := re.search(r'File "repro", line (\d+)', error):
            line = place[1]
        raise InputError(
            f"Python {names} cannot parse it: {error.splitlines()[-1]}",
            "mend the script, or choose a Python that has its syntax with --python",
            f"{repro.script.path}:{line}",
        )

    def _choose(
        self,
        matrix: Matrix,
        axes: Sequence[Sequence[Release]],
        repro: Repro | None,
        notes: list[str],
        day: datetime | None,
    ) -> Interpreter:
        """Return the installed Python that suits the matrix best and can parse the repro, with a note on why."""
        pythons = _tested_among(self._installed(f"{matrix.requires_python},{matrix.needs.requires_python}"), matrix)
        self._require_parsable(repro, pythons)
        policy = matrix.build.cautious
        releases = [release for axis in axes for release in axis]
        upload_times = [release.uploaded for release in releases if release.uploaded]
        day = day or min(upload_times, default=None)
        candidates = self._releases_of_requirements(matrix.needs.requirements)

        def merit(python: Interpreter) -> _Merit:
            """Return how well one Python suits."""
            met = [allowed for allowed in candidates if _any_installs(allowed, python, policy)]
            files = _files_for(releases, python, policy)
            wheels = [file for file in files if file.is_wheel]
            is_python_3 = python.series >= (3,)
            timeliness = _timeliness(python, day)
            return _Merit(len(met), len(files), len(wheels), is_python_3, timeliness, Version(python.version))

        ranked = sorted(pythons, key=merit, reverse=True)
        best = next(python for python in ranked if not self.syntax_error(repro, python))
        reason = "it fits the dates"
        if releases:
            count = len(_files_for(releases, best, policy))
            reason = f"{count} of {len(releases)} releases install on it, and on no other here do more"
        notes.append(f"no Python was given; {best.version} was chosen because {reason}")
        return best

    def _releases_of_requirements(self, texts: Sequence[str]) -> list[list[Release]]:
        """Return the releases that each requirement allows. One with a marker may not apply, and is left out."""
        lists = []
        for requirement in map(parsed, texts):
            if not requirement.marker:
                releases = self._catalog.releases(requirement.name)
                lists.append([release for release in releases if allows(requirement, release.label)])
        return lists


def _tested_among(pythons: list[Interpreter], matrix: Matrix) -> list[Interpreter]:
    """Return those of the Pythons that the project is tested on, or all of them if it is on none."""
    tested = [python for python in pythons if python.short_version in matrix.tested_pythons]
    return tested or pythons


def _any_installs(releases: Sequence[Release], python: Interpreter, policy: BuildPolicy) -> bool:
    """Return whether any of the releases installs on that Python. The newest are the likeliest."""
    return any(release.fit(python, policy).file for release in reversed(releases))


def _files_for(releases: Sequence[Release], python: Interpreter, policy: BuildPolicy) -> list[File]:
    """Return the file of each release that installs on that Python."""
    fits = [release.fit(python, policy) for release in releases]
    return [fit.file for fit in fits if fit.file]


def _timeliness(python: Interpreter, day: datetime | None) -> int:
    """Return a score that is highest for the newest Python of that day; with no day, for vbisect's own.

    Old releases break on Pythons that came after them.
    """
    if day is None:
        return -abs(python.series[1] - sys.version_info.minor)
    score = -abs((python.released - day).days)
    if python.released > day:
        score -= _PENALTY_FOR_A_LATER_PYTHON
    return score
