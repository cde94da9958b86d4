"""A matrix laid out as a grid: its releases, its Pythons, and the holes that are known beforehand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from vbisect.errors import InputError
from vbisect.formats.setting import is_range
from vbisect.formats.text import did_you_mean
from vbisect.jobs.axes import matching, no_such_package, select
from vbisect.jobs.pythons import find_pythons, syntax_error
from vbisect.jobs.scanning import holding
from vbisect.jobs.sources import wheels_for
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Hole, Request, Wheel
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import MOST_AXES, MOST_CELLS, PYTHON, Matrix
from vbisect.model.outcome import Kind, Outcome
from vbisect.model.release import Release
from vbisect.model.repro import Repro
from vbisect.model.requirement import allows, in_force, parsed, pin
from vbisect.search.conflicts import DeclaringAxis, conflicts
from vbisect.search.grid import Cell, Grid, Mask
from vbisect.search.terrain import Terrain

_LOOKUPS_AT_ONCE = 12


@dataclass
class Plan:
    matrix: Matrix
    releases: dict[str, list[Release]]
    pythons: dict[str, Interpreter | None]
    resolve: Literal["era", "today"] | datetime
    notes: list[str]
    tools: tuple[str, ...] = ()
    wheels: dict[str, tuple[Wheel, ...]] = field(default_factory=dict)  # by Python
    reasons: list[tuple[Mask, Kind, str]] = field(default_factory=list)  # for the holes; the first counts
    forced: Mask = 0
    known_bad: Cell | None = None
    held: Environment | None = None  # other packages stay as they are in this, wherever they can
    terrain: Terrain = field(default_factory=lambda: Terrain({}))

    @property
    def axes(self) -> dict[str, list[str]]:
        pythons = {PYTHON: list(self.pythons)} if self.matrix.python_is_axis else {}
        return pythons | {name: [release.label for release in axis] for name, axis in self.releases.items()}

    def others(self, texts: Sequence[str]) -> tuple[str, ...]:
        """The axes override whatever else is said of their packages."""
        return tuple(text for text in texts if parsed(text).name not in self.releases)

    def extras(self, name: str) -> set[str]:
        asked = {
            extra for need in map(parsed, self.matrix.needs.requirements) if need.name == name for extra in need.extras
        }
        return asked.union(*(axis.extras for axis in self.matrix.packages if axis.name == name))

    def hole_at(self, cell: Cell) -> Hole | None:
        return next((Hole(kind, why) for cells, kind, why in self.reasons if self.terrain.grid.has(cells, cell)), None)

    def request(self, cell: Cell) -> Request:
        label = list(self.pythons)[cell[0] if self.matrix.python_is_axis else 0]
        python, needs = self.pythons[label], self.matrix.needs
        assert python
        picks = [axis[index] for axis, index in zip(self.releases.values(), cell[self.matrix.python_is_axis :])]
        cutoff = None
        if isinstance(self.resolve, datetime):
            cutoff = self.resolve
        elif self.resolve == "era":
            days = (pick.uploaded + timedelta(days=1) for pick in picks if pick.uploaded)
            cutoff = max([python.released, *days])
        pins = [pin(pick.name, pick.label, self.extras(pick.name)) for pick in picks]
        if self.held:
            return holding(self.held, pins, self.others(needs.requirements), self.others(needs.constraints))
        return Request(
            python,
            requirements=(*pins, *self.others(needs.requirements), *self.tools),
            constraints=self.others(needs.constraints),
            cutoff=cutoff,
            undated=self.tools,
            forced=tuple(self.releases) if self.matrix.force else (),
            wheels=self.wheels.get(label, ()),
        )


def make_plan(lab: Lab, matrix: Matrix, repro: Repro | None = None) -> Plan:
    _check_axes(matrix)
    lab.listener.phase("Listing releases")
    notes = list(matrix.needs.notes)
    needs = [parsed(text) for text in matrix.needs.requirements]
    names = list(dict.fromkeys([axis.name for axis in matrix.packages] + [need.name for need in needs]))
    listed = dict(zip(names, lab.parallel(lab.catalog.releases, names, _LOOKUPS_AT_ONCE)))
    releases = {axis.name: select(axis, listed[axis.name], notes) for axis in matrix.packages}
    for need in needs:
        where = matrix.needs.places.get(need.name, "")
        if not listed[need.name] and not need.marker:
            raise no_such_package(need.name, where)
        if not need.marker and need.name not in releases and not any(allows(need, r.label) for r in listed[need.name]):
            hint = f"releases run from {listed[need.name][0].label} to {listed[need.name][-1].label}"
            raise InputError(f"no release of `{need.name}` matches `{need.specifier}`", hint, where)
    _check_size(matrix, releases)

    pythons = find_pythons(lab, matrix, list(releases.values()), repro, notes)
    plan = Plan(matrix, releases, pythons, _resolve_rule(lab, matrix, releases, notes), notes)
    plan.tools = tools_for(repro, names)
    for label, python in pythons.items():
        if python:
            wheels = wheels_for(lab, matrix.needs.sources, python)
            plan.wheels[label] = tuple(wheel for wheel in wheels if wheel.name not in releases)

    grid = Grid([len(labels) for labels in plan.axes.values()])
    for selection in matrix.exclude:
        plan.reasons.append((_selected(plan, grid, selection, "exclude"), "excluded", "the matrix leaves it out"))
    plan.reasons += list(_python_holes(lab, plan, grid, repro))
    holes: dict[Outcome, Mask] = {}
    taken = 0
    for cells, kind, _ in plan.reasons:
        holes[Outcome(kind)] = holes.get(Outcome(kind), 0) | cells & ~taken
        taken |= cells
    plan.terrain = Terrain(plan.axes, holes, plan.forced)
    plan.known_bad = _known_bad(plan) if matrix.known_bad else None
    return plan


def tools_for(repro: Repro | None, names: Sequence[str]) -> tuple[str, ...]:
    return ("pytest",) if repro and repro.is_pytest and "pytest" not in names else ()


def _check_axes(matrix: Matrix) -> None:
    if not matrix.packages and not matrix.python_is_axis:
        hint = 'add a [packages] table with a line such as onnx = ">=1.12", or pass -P'
        raise InputError("there are no packages to vary", hint, matrix.places.get("", ""))
    if len(matrix.packages) + matrix.python_is_axis > MOST_AXES:
        hint = "move the unlikely packages to `with`, or let `vbisect blame` find the suspects"
        raise InputError(f"there are more than {MOST_AXES} axes", hint, matrix.places.get("packages", ""))


def _check_size(matrix: Matrix, releases: dict[str, list[Release]]) -> None:
    cells = math.prod(map(len, releases.values())) * max(1, len(matrix.python))
    if cells > MOST_CELLS:
        raise InputError(
            f"the matrix has {cells:,} cells, and the limit is {MOST_CELLS:,}",
            'narrow a range, or thin one with step = "minor"',
            matrix.places.get("packages", ""),
        )


def _resolve_rule(
    lab: Lab, matrix: Matrix, releases: dict[str, list[Release]], notes: list[str]
) -> Literal["era", "today"] | datetime:
    undated = any(release.uploaded is None for axis in releases.values() for release in axis)
    if matrix.resolve != "today" and (undated or lab.catalog.indexes.find_links):
        source = "--find-links has" if lab.catalog.indexes.find_links else "the index has"
        notes.append(f"{source} no upload times, so other packages are resolved as of today")
        return "today"
    return "today" if matrix.resolve == "era" and not releases else matrix.resolve


def _python_holes(lab: Lab, plan: Plan, grid: Grid, repro: Repro | None) -> Iterator[tuple[Mask, Kind, str]]:
    matrix = plan.matrix
    for position, (label, python) in enumerate(plan.pythons.items()):
        here = grid.slab(0, position) if matrix.python_is_axis else grid.everything
        if python is None:
            yield here, "uninstallable", f"Python {label} is not to be had here"
            continue
        if syntax_error(lab, repro, python):
            lab.warnings.append(f"Python {label} cannot parse the repro, so its cells are skipped")
            yield here, "skip", f"Python {label} cannot parse the repro"
        for axis, releases in enumerate(plan.releases.values(), matrix.python_is_axis):
            for index, release in enumerate(releases):
                if reason := release.fit(python, matrix.build).reason:
                    yield here & grid.slab(axis, index), "uninstallable", reason
        stated = list(in_force(plan.others(matrix.needs.requirements + matrix.needs.constraints), python))
        if len(plan.releases) > 1 or any(each.specifier for each in stated):
            for conflict in conflicts(grid, _declarations(lab, plan, python), stated):
                if conflict.forceable and matrix.force:
                    plan.forced |= here & conflict.cells
                else:
                    yield here & conflict.cells, "conflict", conflict.reason


def _declarations(lab: Lab, plan: Plan, python: Interpreter) -> dict[str, DeclaringAxis]:
    files = {
        (release.name, release.label): file
        for releases in plan.releases.values()
        for release in releases
        if (file := release.fit(python, plan.matrix.build).file) and file.is_wheel
    }
    declared = dict(zip(files, lab.parallel(lab.catalog.declared, files.values(), _LOOKUPS_AT_ONCE)))
    axes = {}
    for position, (name, releases) in enumerate(plan.releases.items(), plan.matrix.python_is_axis):
        texts = [declared[name, r.label].requires if (name, r.label) in declared else () for r in releases]
        requires = [list(in_force(each, python, plan.extras(name))) for each in texts]
        axes[name] = DeclaringAxis(position, [release.version for release in releases], requires)
    return axes


def _selected(plan: Plan, grid: Grid, selection: dict[str, tuple[str, ...]], key: str) -> Mask:
    axes, cells, where = plan.axes, grid.everything, plan.matrix.places.get(key, "")
    for name, texts in selection.items():
        if name in axes:
            indexes = matching(texts, axes[name])
            if not indexes and key == "exclude":
                plan.notes.append(f"{where}: no {name} of the matrix matches `{', '.join(texts)}`")
            elif not indexes:
                hint = f"its versions there run from {axes[name][0]} to {axes[name][-1]}"
                raise InputError(f"{name} {texts[0]} is not in the matrix", hint, where)
            cells &= grid.slabs(list(axes).index(name), indexes)
        elif name == PYTHON:
            series = [python.short_version for python in plan.pythons.values() if python]
            cells &= (
                grid.everything
                if matching([t if is_range(t) else ".".join(t.split(".")[:2]) for t in texts], series)
                else 0
            )
        else:
            hint = did_you_mean(name, axes) or f"the axes are {', '.join(axes)}"
            raise InputError(f"`{name}` is not an axis of the matrix", hint, where)
    return cells


def _known_bad(plan: Plan) -> Cell | None:
    """Where it leaves an axis open, the newest version that can run stands in."""
    grid, versions = plan.terrain.grid, plan.matrix.known_bad
    cells = _selected(plan, grid, {name: (version,) for name, version in versions.items()}, "known-bad")
    if cells & plan.terrain.runnable:
        return grid.last(cells & plan.terrain.runnable)
    hole = plan.hole_at(grid.last(cells)) if cells else None
    plan.notes.append(f"the known-bad cell cannot run here: {hole.reason if hole else 'it is on another Python'}")
    return None
