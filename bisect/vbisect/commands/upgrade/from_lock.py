"""An upgrade of a lock. Its own tool says how far each package could go, and writes the new lock."""

import dataclasses
import functools
import shlex
from collections.abc import Sequence
from pathlib import Path

from vbisect.blame.lock_sides import LARGEST_LOCK, sides_of_locks
from vbisect.blame.sides import Sides, resolve_side
from vbisect.commands.project import SetUp
from vbisect.commands.session import Session
from vbisect.commands.upgrade.start import Draft, Span
from vbisect.execution.probe import Probe
from vbisect.formats.locks.graph import Lock
from vbisect.formats.locks.reading import read_lock
from vbisect.formats.text import decode, read_bytes, shown_path
from vbisect.model.environment import Environment
from vbisect.system.lock_tools import TOOLS
from vbisect.system.lock_upgrades import LockUpgrades, upgrading_command
from vbisect.upgrade.requests import request_like

_MOST_NAMES_IN_NOTE = 8


class FromLock:
    """The start of an upgrade that has a lock."""

    def __init__(self, session: Session, path: Path, names: Sequence[str], *, may_run_tool: bool) -> None:
        """`names` are the packages to move. If there are none, all move."""
        self.name = shown_path(path)
        self._session = session
        self._path = path
        self._names = names
        self._content = read_bytes(path, limit=LARGEST_LOCK)
        self.lock = self._parsed(self._content)
        self._tool = TOOLS.get(path.name, "")
        self._upgrades = None
        if self._tool and may_run_tool and session.lock_tools.is_installed(self._tool):
            self._upgrades = LockUpgrades(path, session.lock_tools, session.cache)

    def span(self, set_up: SetUp) -> Span:
        """Return what the lock installs now, and what it would after an upgrade."""
        needs = set_up.question.matrix.needs
        wanted = (*needs.requirements, *needs.constraints)
        sides = self._sides(set_up, self._newest)
        if self._upgrades:
            return Span(sides.good, sides.bad, wanted, sides.notes)
        probe = set_up.question.probe((), self._session.runner, self._session.packages)
        staying = {}
        if self._names:
            staying = {name: version for name, version in sides.good.from_index.items() if name not in self._names}
        request = request_like(probe, sides.good, wanted).keeping(staying)
        return Span(sides.good, resolve_side(self._session.packages, request, "new"), wanted, sides.notes)

    def draft(self, set_up: SetUp, span: Span, probe: Probe, reached: Environment) -> Draft:
        """Return the lock that its tool makes for an environment, or the command to run if there is no tool."""
        behind = {name: version for name, version in reached.from_index.items() if name not in span.start.added}
        behind = {name: version for name, version in behind.items() if span.target.packages.get(name) != version}
        if not self._upgrades:
            return Draft({}, reached, refusal=self._by_hand(span, behind))
        content = self._newest
        if behind:
            content = self._upgrades.with_versions(content, behind)
        environment = self._sides(set_up, content).bad
        notes = self._notes_on_untested(self._parsed(content), environment)
        return Draft({self._path: content}, environment, notes)

    @functools.cached_property
    def _newest(self) -> bytes:
        """Return the lock after its tool's own upgrade, or as it is if that cannot be had."""
        if not self._upgrades:
            return self._content
        self._session.runner.listener.phase(f"Asking {self._tool} for the newest releases")
        return self._upgrades.newest(self._content, self._names)

    def _parsed(self, content: bytes) -> Lock:
        """Return the lock that has this content."""
        return read_lock(decode(self.name, content), self._path.parent, self._session.sources.fetch)

    def _sides(self, set_up: SetUp, content: bytes) -> Sides:
        """Return the environments of the lock as it is, and with other content."""
        session = self._session
        matrix = dataclasses.replace(set_up.question.matrix, needs=set_up.lock_needs)
        locks = [self.lock, self._parsed(content)]
        tools = set_up.question.repro.tools
        return sides_of_locks(session.packages, session.pythons, session.sources, matrix, locks, tools, set_up.choice)

    def _by_hand(self, span: Span, behind: dict[str, str]) -> str:
        """Return what the user can run to get the upgrades that need no holding back."""
        if not self._tool:
            return f"vbisect cannot write {self.name}; make it anew with the versions above"
        names = list(self._names)
        if behind:
            moving = span.start.from_index.keys() & span.start.differences(span.target)
            names = sorted(moving - behind.keys())
        if behind and not names:
            return f"{self.name} is written by {self._tool}, which cannot be run here"
        command = shlex.join(upgrading_command(self._tool, names))
        return f"{self._tool} cannot be run here; `{command}` makes the upgrades that go to their newest release"

    def _notes_on_untested(self, new: Lock, tested: Environment) -> tuple[str, ...]:
        """Return a note on the packages that move in the lock, and that the tests do not install."""
        old_releases = {(entry.name, entry.version) for entry in self.lock.entries}
        moved = {entry.name for entry in new.entries if (entry.name, entry.version) not in old_releases}
        names = sorted(moved - tested.packages.keys())
        if not names:
            return ()
        listed = ", ".join(names[:_MOST_NAMES_IN_NOTE])
        if len(names) > _MOST_NAMES_IN_NOTE:
            listed += f" and {len(names) - _MOST_NAMES_IN_NOTE} more"
        return (f"{self.name} also moves packages that the tests do not install here: {listed}",)
