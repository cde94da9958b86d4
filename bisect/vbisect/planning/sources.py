"""Packages that come from a file, a folder or a repository rather than from an index."""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import parse_qs

from msgspec.structs import replace

from vbisect.errors import InputError
from vbisect.execution.machine import Machine
from vbisect.formats.locks.entries import git_source, git_url
from vbisect.formats.project.source_table import SourceTable, source_table
from vbisect.formats.project.workspace import Pyproject, read_pyproject, workspace_of
from vbisect.index.catalog import Catalog
from vbisect.index.index_lines import with_lines
from vbisect.index.indexes import local_path
from vbisect.index.remote_files import fetch_file
from vbisect.model.environment import Environment, Hole, Wheel
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import VIRTUAL, IndexLine, Needs
from vbisect.planning.source_graph import Built, SourceGraph, build_needs, in_repository
from vbisect.planning.virtual_wheel import virtual_wheel
from vbisect.planning.wheel_builds import WHOLE_CHECKOUT, WheelBuilds, is_remote
from vbisect.redaction import anonymize, hide_login, without_login
from vbisect.system.cache import Cache
from vbisect.system.git import Git
from vbisect.system.processes import Finished
from vbisect.system.repository import Repository

# Such as git+https://host/repository@v1.0#subdirectory=lib: the URL, the reference and the fragment.
_GIT = re.compile(r"git\+(.+?://(?:[^/@]*@)?[^@#]+)(?:@([^#]+))?(?:#(.*))?")


class Sources:
    """Turns sources into wheels. A source is a path or a URL, perhaps with extras in brackets after it."""

    def __init__(self, machine: Machine, catalog: Catalog, cache: Cache, git: Git, outputs: Sequence[Path]) -> None:
        self._machine = machine
        self._catalog = catalog
        self._cache = cache
        self._git = git
        self._builds = WheelBuilds(machine.builder, catalog, cache, git, outputs)
        self._repositories: dict[str, Repository] = {}
        self._lock = threading.Lock()

    def wheels(self, sources: Sequence[str], python: Interpreter, settled: Collection[str] = ()) -> tuple[Wheel, ...]:
        """Return the wheels of sources that every cell needs. One that does not build raises InputError."""
        wheels = self.with_dependencies(sources, python, settled)
        if isinstance(wheels, Hole):
            raise InputError(wheels.reason, "it must install on every Python of the matrix")
        return wheels

    def with_dependencies(
        self, sources: Sequence[str], python: Interpreter, settled: Collection[str] = ()
    ) -> tuple[Wheel, ...] | Hole:
        """Returns the wheels of the sources, then of their own sources in turn, except for the `settled` names.

        Of two sources for one name the first counts, so that the user's flags win over a project's file.
        """
        graph = SourceGraph(python, settled)
        waiting = graph.unseen(sources)
        while waiting:
            for source in waiting:
                built = self._built(source, python)
                if isinstance(built, Hole):
                    return built
                graph.add(built)
            needs = graph.needs()
            self._follow_ties(needs)
            waiting = graph.unseen(needs.sources)
        return graph.wheels()

    def wheel(self, source: str, python: Interpreter) -> Wheel | Hole:
        """Return the wheel of one source alone, or why it does not build."""
        built = self._built(source, python)
        if isinstance(built, Hole):
            return built
        return built.wheel

    def installed_wheel(self, environment: Environment, name: str) -> Path | Hole:
        """Return the file that an environment installs for one of its packages, or why it cannot be had."""
        return self._machine.wheel(environment, name)

    def commit_wheels(
        self, repository: Repository, commit: str, python: Interpreter, folder: str, settled: Collection[str]
    ) -> tuple[Wheel, ...] | Hole:
        """Returns the wheel of a commit, then those of its sources, such as the other members of its workspace."""
        self._repositories[_address(repository.url)] = repository
        return self.with_dependencies([git_source(_address(repository.url), commit, folder)], python, settled)

    def _built(self, source: str, python: Interpreter) -> Built | Hole:
        """Returns the wheel of one source, which may have extras after it."""
        source, extras = _split_extras(source)
        is_virtual = source.startswith(VIRTUAL)
        source = source.removeprefix(VIRTUAL)
        path = local_path(source) or Path(source)
        if is_remote(source):
            hide_login(source)

        table: SourceTable = {}
        wheel: Wheel | Hole
        if address := _GIT.fullmatch(source):
            url, reference, fragment = address.groups()
            if _address(url) not in self._repositories:
                self._repositories[_address(url)] = self.repository(url)
            repository = self._repositories[_address(url)]
            commit = repository.commit(reference or "HEAD")
            folder = parse_qs(fragment or "").get("subdirectory", [""])[0]
            project, table = self._project_at(repository, commit, folder)
            build = functools.partial(self._builds.of_commit, repository, commit, python, folder)
        elif path.is_dir():
            project = read_pyproject(path)
            table = source_table(workspace_of(project))
            build = functools.partial(self._builds.of_folder, path, python)
        else:
            project = Pyproject(path, {})
            build = functools.partial(self._builds.of_archive, source, python)

        if is_virtual:
            wheel = virtual_wheel(project, self._cache.wheels)
        else:
            self._follow_ties(build_needs(project, table, python))
            wheel = build()
        if isinstance(wheel, Hole):
            return wheel
        if "://" in source:
            origin = anonymize(source)
        elif os.path.relpath(path) == ".":
            origin = "."
        else:
            origin = os.path.join(".", os.path.relpath(path))
        return Built(replace(wheel, origin=origin, extras=extras), table)

    def _project_at(self, repository: Repository, commit: str, folder: str) -> tuple[Pyproject, SourceTable]:
        """Returns the pyproject.toml in a folder of a commit, and its sources."""
        with self._cache.scratch() as scratch:
            tree = scratch.resolve() / "tree"
            for name, text in repository.project_files(commit).items():
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                (tree / name).write_text(text, encoding="utf-8")
            try:
                project = read_pyproject(tree / folder)
            except InputError:  # nor will it build, which makes this commit a hole
                return Pyproject(tree / folder, {}), {}
            return project, in_repository(source_table(workspace_of(project)), tree, repository.url, commit)

    def _follow_ties(self, needs: Needs) -> None:
        """Have the catalog take each package from the index that the needs tie it to."""
        # What one package leaves to the usual index, the project may have tied for the sake of a group.
        ties = [line for line in needs.index_lines if line[0] == "tie"]
        self.follow_index_lines(Needs(index_lines=tuple(ties)))

    def follow_index_lines(self, needs: Needs) -> None:
        """Have the catalog heed what the needs say of indexes."""
        with self._lock:
            indexes = with_lines(self._catalog.indexes, needs.index_lines)
            if indexes != self._catalog.indexes:
                self._catalog.use(indexes)

    def repository(self, location: str, folder: str = "") -> Repository:
        """Return the git repository at a path or a URL. `folder` is that of the package, if it has several."""
        return Repository(self._git, self._cache, location, offline=self._catalog.indexes.offline, folder=folder)

    def fetch(self, url: str, index_lines: Sequence[IndexLine]) -> bytes:
        """Returns the content of a requirements file that another one names by its URL."""
        return fetch_file(self._catalog.indexes, self._cache, url, index_lines)

    def file_at(self, revision: str, path: str) -> bytes | None:
        """Return a file of the current folder's repository as it was at a revision, or None if it was not there."""
        with self._cache.scratch() as scratch:
            return self._git.file_at(Path.cwd(), revision, path, scratch)

    @contextlib.contextmanager
    def tree_at(self, revision: str) -> Iterator[Path]:
        """Yield a checkout of the current folder as it was at a revision of its repository."""
        top = self._git(Path.cwd(), "rev-parse", "--show-toplevel")
        repository = self.repository(top)
        with self._cache.scratch() as scratch:
            tree = repository.check_out(repository.commit(revision), scratch / "tree")
            yield tree / self._git(Path.cwd(), "rev-parse", "--show-prefix")

    def built_tree(
        self, repository: Repository, commit: str, held: Environment, command: str, folder: str
    ) -> Path | Hole:
        """Return a checkout of the commit in which the user's build command has run, or why that failed."""

        def make(home: Path) -> Finished:
            """Return how the build went. It runs where it stays, since a program may remember its libraries' path."""
            home.mkdir()
            result = self._machine.build_in(held, command, repository.check_out(commit, home / "tree"), folder)
            if result.status == 0:
                (home / "ready").touch()
            return result

        key = fingerprint(commit, command, folder, held.key, WHOLE_CHECKOUT)
        ready = self._machine.builder.build_once(f"commit {commit[:10]}", key, "ready", make)
        if isinstance(ready, Hole):
            return ready
        return ready.with_name("tree") / folder


def _address(url: str) -> str:
    """Returns a repository's URL in one spelling, and with no login."""
    return without_login(git_url(url))


def _split_extras(source: str) -> tuple[str, tuple[str, ...]]:
    """Return a source without the extras in brackets after it, and those extras."""
    if not source.endswith("]"):
        return source, ()
    location, _, listed = source.removesuffix("]").rpartition("[")
    return location, tuple(filter(None, listed.split(",")))
