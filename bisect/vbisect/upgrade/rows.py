"""The table of an upgrade: what each package was, what it becomes, and what keeps it from its newest release."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit, Upgrade
from vbisect.model.release import offered
from vbisect.model.requirement import allows, in_force

THE_PROJECT = "the project"


def rows_of(
    probe: Probe,
    start: Environment,
    target: Environment,
    reached: Environment,
    culprits: Sequence[Culprit],
    wanted: Sequence[str],
    names: Collection[str],
) -> tuple[Upgrade, ...]:
    """Return a row for each package that moves or stays back. If there are `names`, no others count as staying back."""
    held = [culprit.name for culprit in culprits]
    requires = {THE_PROJECT: wanted}
    requires |= {name: declared.requires for name, declared in probe.declared(reached).items()}
    rows = []
    for name in sorted((start.from_index | reached.from_index).keys() - set(start.added)):
        before = start.packages.get(name)
        after = reached.packages.get(name)
        releases = offered(probe.installable(name, reached.python))
        newest = max([release.label for release in releases] + [after or before or "0"], key=Version)
        held_by = None
        if name in held:
            held_by = name
        elif after and after != newest and (name in names or not names):
            held_by = _holder(name, newest, requires, reached)
            if after != target.packages.get(name, after) and held:  # it went back with a culprit
                held_by = _holder(name, target.packages[name], requires, reached) or held[0]
        if before != after or held_by:
            rows.append(Upgrade(name, before, after, newest, held_by))
    return tuple(rows)


def _holder(name: str, version: str, requires: Mapping[str, Sequence[str]], reached: Environment) -> str | None:
    """Return the package, or the project, whose requirements keep a version out; or None if none does."""
    for holder, texts in requires.items():
        for need in in_force(texts, reached.python):
            if need.name == name and not allows(need, version):
                return holder
    return None


def with_previews(rows: Sequence[Upgrade], reached: Environment, ahead: Environment) -> tuple[Upgrade, ...]:
    """Return the rows with each pre-release of `ahead` as the newest of its package."""
    by_name = {row.name: row for row in rows}
    for name, version in ahead.from_index.items():
        current = reached.packages.get(name)
        if current and version != current and Version(version).is_prerelease:
            row = by_name.get(name, Upgrade(name, current, current, version, None))
            by_name[name] = Upgrade(name, row.before, row.after, version, row.held_by)
    return tuple(row for _, row in sorted(by_name.items()))
