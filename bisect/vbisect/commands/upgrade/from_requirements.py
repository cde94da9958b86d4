"""An upgrade of requirements files with exact versions. With none, it starts from what the project gets today."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from vbisect.blame.sides import resolve_side
from vbisect.commands.project import SetUp
from vbisect.commands.session import Session
from vbisect.commands.upgrade.start import Draft, Span
from vbisect.errors import Inconclusive
from vbisect.execution.probe import Probe
from vbisect.formats.pinned_files import PinnedFile, read_pinned_files, repinned
from vbisect.formats.requirements import as_constraints, read_requirements
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Needs
from vbisect.model.request import Request
from vbisect.model.requirement import parsed
from vbisect.upgrade.requests import dependents_of


class FromRequirements:
    """The start of an upgrade that has no lock."""

    def __init__(self, session: Session, files: Sequence[str], python: Interpreter, names: Sequence[str]) -> None:
        """`names` are the packages to move. If there are none, all move."""
        self._session = session
        self._files = read_pinned_files(map(Path, files))
        self._python = python
        self._names = names
        self.name = ", ".join(file.name for file in self._files)

    def span(self, set_up: SetUp) -> Span:
        """Return what the files install now, and what they would with no pins."""
        needs = set_up.question.matrix.needs
        start = self._resolved(self._request(set_up, needs), "present")
        loose = self._without_pins(needs)
        staying = {name: start.packages[name] for name in start.added if name in start.packages}
        if self._names:
            staying = {name: version for name, version in start.from_index.items() if name not in self._names}
        target = self._resolved(self._request(set_up, loose).keeping(staying), "new")
        return Span(start, target, (*loose.requirements, *loose.constraints), needs.notes)

    def draft(self, set_up: SetUp, span: Span, probe: Probe, reached: Environment) -> Draft:
        """Return the files with an environment's versions, and with a line for each package that must have one."""
        if not self._files:
            return Draft({}, reached, refusal="there is no lock and no pinned requirements file to write to")
        listed = {name for file in self._files for name in file.names_on(self._python)}
        unlisted = reached.from_index.keys() - listed - set(reached.added) - set(span.start.added)
        dependents = dependents_of(probe, reached)
        dependents_at_start = dependents_of(probe, span.start)
        contents = {}
        for file in self._files:
            own = file.names_on(self._python)
            if _is_closed(own, dependents_at_start, listed | set(span.start.added)):
                new = _needed_by(own, dependents, unlisted)
            else:  # what it leaves out is at its newest release, unless it is held back
                new = set()
            if file is self._files[0]:
                new |= {name for name in unlisted if reached.packages[name] != span.target.packages.get(name)}
            parents = {name: dependents[name] for name in new}
            contents[file.path] = repinned(file, self._python, reached.from_index, parents, self._hashes_of)
        return Draft(contents, reached)

    def _request(self, set_up: SetUp, needs: Needs) -> Request:
        """Return the request for some needs and the test tools."""
        wheels = self._session.sources.wheels(needs.sources, self._python)
        named = {parsed(text).name for text in needs.requirements}
        tools = [tool for tool in set_up.question.repro.tools if tool not in named]
        return Request.of(self._python, needs, tools, wheels)

    def _resolved(self, request: Request, label: str) -> Environment:
        """Return what a request resolves to."""
        return resolve_side(self._session.packages, request, label)

    def _without_pins(self, needs: Needs) -> Needs:
        """Return the needs with the files' pins lifted, and with the ranges of what those were compiled from."""
        requirements = list(needs.requirements)
        constraints = list(needs.constraints)
        sources: list[Path] = []
        for file in self._files:
            sources += file.sources
            for pin in file.pins:
                constraints = [text for text in constraints if parsed(text) != pin]
                pinned = [text for text in requirements if parsed(text) == pin]
                if pinned:  # if the project itself has the same pin, that one stays
                    requirements.remove(pinned[0])
                    requirements.append(_lifted(pinned[0], pin.name))
        fetch = self._session.sources.fetch
        ranges = as_constraints(Needs.join(read_requirements(str(path), fetch=fetch) for path in sources))
        layered = _pins_of_layers(self._files)
        constraints += [text for text in ranges.constraints if parsed(text) not in layered]
        return dataclasses.replace(needs, requirements=tuple(requirements), constraints=tuple(constraints))

    def _hashes_of(self, name: str, version: str) -> list[str]:
        """Return the SHA-256 of each file of a release. Raises Inconclusive if the index does not give them."""
        release = self._session.catalog.release(name, version)
        assert release
        if not all(file.is_hashed for file in release.files):
            raise Inconclusive(f"the index gives no hashes for {release}, so nothing is written", "compile it again")
        return sorted(file.digest for file in release.files)


def _lifted(text: str, name: str) -> str:
    """Return a pinned requirement without its version."""
    requirement = parsed(text)
    if requirement.extras:
        name += f"[{','.join(sorted(requirement.extras))}]"
    if requirement.marker:
        return f"{name}; {requirement.marker}"
    return name


def _pins_of_layers(files: Sequence[PinnedFile]) -> set[object]:
    """Return the pins of those of the files that another one's source includes, as in `-c base.txt`."""
    sources = [source for file in files for source in file.sources]
    own = {file.path.resolve() for file in files}
    return {pin for file in read_pinned_files(sources) if file.path.resolve() in own for pin in file.pins}


def _is_closed(names: Collection[str], dependents: Mapping[str, set[str]], listed: Collection[str]) -> bool:
    """Return whether all that those packages need is listed, as in a freeze."""
    return all(name in listed for name, parents in dependents.items() if parents.intersection(names))


def _needed_by(names: Collection[str], dependents: Mapping[str, set[str]], candidates: Collection[str]) -> set[str]:
    """Return the candidates that some packages need, directly or through each other."""
    needed: set[str] = set()
    while more := {name for name in candidates if name not in needed and dependents[name] & {*names, *needed}}:
        needed |= more
    return needed
