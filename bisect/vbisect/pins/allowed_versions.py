"""Which versions of a package a requirements file lets in: for each way to install it, Python and platform.

A file has one or more lists of requirements: the plain one, and in a pyproject.toml one for each extra and group.
"""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from vbisect.execution.packages import Packages
from vbisect.formats.pin_file import PinFile
from vbisect.formats.project.pyproject import PLAIN
from vbisect.model.environment import Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Needs
from vbisect.model.release import Release
from vbisect.model.request import Request
from vbisect.model.requirement import allows, marker_holds, parsed
from vbisect.model.specifiers import clauses_of, implies
from vbisect.pins.python_samples import on_version, python_samples
from vbisect.planning.plan import Plan
from vbisect.planning.sources import Sources
from vbisect.search.grid import Mask

Markers = dict[str, str]  # the values of the environment markers, for one Python on one platform

_PLATFORMS = [
    {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": "x86_64"},
    {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": "aarch64"},
    {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix", "platform_machine": "x86_64"},
    {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix", "platform_machine": "arm64"},
    {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "platform_machine": "AMD64"},
]
# The end of a list's name, as in `dependency-groups.test`.
_LIST_FOR_TESTS = re.compile(r"\.(tests?|testing|dev|dev-dependencies)$")


@dataclass(frozen=True)
class Scope:
    """What a command ran the repro with. A command that searches no matrix has only its Python."""

    pythons: Sequence[Interpreter]
    releases: Mapping[str, Sequence[Release]] = field(default_factory=dict)  # of the matrix's packages
    python_is_axis: bool = False  # if not, the one Python speaks for all that the file allows
    tools: Sequence[str] = ()  # that the repro needs, such as pytest

    @classmethod
    def of(cls, plan: Plan) -> "Scope":
        """Return the scope of a search of the plan."""
        return cls(plan.interpreters, plan.releases, plan.matrix.python_is_axis, plan.tools)


@dataclass(frozen=True)
class AllowedVersions:
    """Answers what the lists of one file let in."""

    file: PinFile
    scope: Scope
    # Given a list's name, it returns what the packages in that list depend on, or None if that may be anything.
    dependencies_of: Callable[[str], Collection[str] | None]

    def lists_installing(self, name: str) -> list[str]:
        """Return the lists that install a package, or else the one where it belongs. The plain list stands for all."""
        if PLAIN in self.file.installs and self._installs(PLAIN, name):
            return [PLAIN]
        list_names = [list_name for list_name in self.file.installs if self._installs(list_name, name)]
        return list_names or [self._likeliest_list(name)]

    def reaches_users(self, name: str) -> bool:
        """Return whether those who install the project get a package, with no extra or with one that is for them."""
        for list_name in self.file.installs:
            is_for_users = "group" not in list_name and not _LIST_FOR_TESTS.search(list_name)
            if is_for_users and self._installs(list_name, name):
                return True
        return False

    def needs(self) -> Needs:
        """Return all that a user installs who gets the matrix's packages."""
        list_names = [self.lists_installing(name)[0] for name in self.scope.releases]
        if not list_names:
            list_names = [next(iter(self.file.installs))]
        return Needs.join(self.file.installs[list_name] for list_name in dict.fromkeys(list_names))

    def allowed_cells(self, plan: Plan) -> Mask:
        """Return the cells of the plan that some install of the file may get, on some Python and platform."""
        first_package_axis = 1 if plan.matrix.python_is_axis else 0
        allowed = 0
        for position, python in enumerate(plan.pythons.values()):
            if python is None:
                continue
            for markers in self._environments_for(python):
                cells = plan.cells_on(position)
                for axis, name in enumerate(plan.releases, first_package_axis):
                    cells &= plan.labelled_grid.grid.slabs(axis, self._allowed_positions(name, markers))
                allowed |= cells
        return allowed

    def lists_not_enforcing(self, pin: str) -> list[str]:
        """Return the lists that, on some Python or platform, may install a version that the pin keeps out."""
        wanted = parsed(pin)
        environments = self._environments([wanted])
        list_names = []
        for list_name in self.lists_installing(wanted.name):
            if not all(self._enforces(list_name, wanted, markers) for markers in environments):
                list_names.append(list_name)
        return list_names

    def contradiction(self, name: str) -> str:
        """Return the bounds on a package that allow nothing, and where they apply. It is empty if there are none."""
        for list_name, markers in itertools.product(self.file.installs, self._environments()):
            specifiers = [str(bound.specifier) for bound in self._stated_bounds(list_name, name, markers)]
            clauses = ",".join(filter(None, specifiers))
            if SpecifierSet(clauses, prereleases=True).is_unsatisfiable():
                return f"{name}{clauses} on {markers['platform_system']} with Python {markers['python_version']}"
        return ""

    def _environments(self, pins: Sequence[Requirement] = ()) -> list[Markers]:
        """Return the markers of every Python and platform that the Pythons in scope speak for."""
        environments: list[Markers] = []
        for python in self.scope.pythons:
            environments += self._environments_for(python, pins)
        return environments

    def _environments_for(self, python: Interpreter, pins: Sequence[Requirement] = ()) -> Iterator[Markers]:
        """Yield the markers of every Python and platform that one Python speaks for, its own first."""
        versions = [python.markers]
        if not self.scope.python_is_axis:
            versions += [on_version(python.markers, version) for version in self._other_versions(python, pins)]
        for markers in versions:
            for platform in [{}, *_PLATFORMS]:
                yield markers | platform

    def _other_versions(self, python: Interpreter, pins: Iterable[Requirement]) -> list[str]:
        """Return a version for each stretch of Pythons that the file, the pins or the releases tell apart."""
        requirements = list(pins)
        for needs in self.file.installs.values():
            requirements += map(parsed, needs.requirements + needs.constraints)
        ranges: set[str] = set()
        for release in itertools.chain.from_iterable(self.scope.releases.values()):
            ranges.update(file.requires_python for file in release.files)
        return python_samples(self.file.requires_python, requirements, ranges, python.markers)

    def _allowed_positions(self, name: str, markers: Markers) -> list[int]:
        """Return the positions on a package's axis of the releases that some list lets in, under those markers."""
        bounds_by_list = []
        for list_name in self.lists_installing(name):
            bounds = self._bounds(list_name, name, markers)
            if bounds is not None:
                bounds_by_list.append(bounds)
        positions = []
        for position, release in enumerate(self.scope.releases[name]):
            if any(self._admits(bounds, release, markers) for bounds in bounds_by_list):
                positions.append(position)
        return positions

    def _admits(self, bounds: Iterable[Requirement], release: Release, markers: Markers) -> bool:
        """Return whether an install with those bounds and markers may get the release."""
        python_version = markers["python_full_version"]
        is_in_scope = any(python_version == python.version for python in self.scope.pythons)
        if not is_in_scope and not release.pip_supports(python_version):
            return False
        return all(allows(bound, release.label) for bound in bounds)

    def _enforces(self, list_name: str, pin: Requirement, markers: Markers) -> bool:
        """Return whether an install of the list under those markers cannot get what the pin keeps out."""
        bounds = self._bounds(list_name, pin.name, markers)
        if bounds is None or not marker_holds(pin, markers):
            return True
        clauses: list[str] = []
        for bound in bounds:
            clauses += clauses_of(str(bound))
        return implies(clauses, str(pin.specifier))

    def _bounds(self, list_name: str, name: str, markers: Markers) -> list[Requirement] | None:
        """Return a list's bounds on a package under those markers, or None if the package is not installed there."""
        stated = self._stated_bounds(list_name, name, markers)
        dependencies = self.dependencies_of(list_name)
        is_needed_by_repro = any(markers == python.markers for python in self.scope.pythons)
        if stated or is_needed_by_repro or dependencies is None or name in dependencies:
            return stated
        if self._names(list_name, [name]):  # but only under other markers
            return None
        return []

    def _stated_bounds(self, list_name: str, name: str, markers: Markers) -> list[Requirement]:
        """Return a list's requirements and constraints on a package that apply under those markers."""
        needs = self.file.installs[list_name]
        stated = map(parsed, needs.requirements + needs.constraints)
        return [bound for bound in stated if bound.name == name and marker_holds(bound, markers)]

    def _names(self, list_name: str, names: Collection[str]) -> bool:
        """Return whether a list requires one of those packages by name, whatever the marker."""
        return any(parsed(text).name in names for text in self.file.installs[list_name].requirements)

    def _installs(self, list_name: str, name: str) -> bool:
        """Return whether a list may install a package, directly or as a dependency."""
        if self._names(list_name, [name]):
            return True
        dependencies = self.dependencies_of(list_name)
        return dependencies is None or name in dependencies

    def _likeliest_list(self, name: str) -> str:
        """Return the list in which a package that no list installs would best be pinned."""
        is_test_tool = name.startswith("pytest") or (self.scope.tools and not self.scope.releases)
        if is_test_tool:
            for list_name in self.file.installs:
                if _LIST_FOR_TESTS.search(list_name):
                    return list_name
        for list_name in self.file.installs:
            if self._names(list_name, self.file.subjects):
                return list_name
        return next(iter(self.file.installs))


def allowed_versions_of(file: PinFile, scope: Scope, packages: Packages, sources: Sources) -> AllowedVersions:
    """Return what the file lets in. Each of its lists is resolved once, when it is first asked about."""

    @functools.cache
    def dependencies_of(list_name: str) -> set[str] | None:
        """Return what the packages in a list depend on, or None if that may be anything."""
        needs = file.installs[list_name]
        if needs.constraints and not needs.requirements:  # a constraints file goes with anything
            return None
        names: set[str] = set()
        for python in scope.pythons:
            resolved = packages.resolve(Request.of(python, needs, wheels=sources.wheels(needs.sources, python)))
            if isinstance(resolved, Hole):
                if list_name == PLAIN:
                    return None
                break
            names |= packages.required_names(resolved)
        return names

    return AllowedVersions(file, scope, dependencies_of)
