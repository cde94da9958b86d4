"""The environment for each commit of a repository, with all other packages held still."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from vbisect.environments.builds import FAILED_BUILD_SECONDS, failed_build
from vbisect.environments.uv_errors import DISK_FULL, fault
from vbisect.jobs.attribution import mix
from vbisect.jobs.sources import commit_wheel, wheels_for
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Hole, Request, Unavailable
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Matrix
from vbisect.model.requirement import parsed
from vbisect.runs.launch import activated
from vbisect.system.cache import remove_tree
from vbisect.system.git import Repository
from vbisect.system.shell import tool_variables


class CommitBuilds:
    """Each method may raise Unavailable."""

    def __init__(
        self, lab: Lab, matrix: Matrix, repository: Repository, python: Interpreter, build_command: str, folder: str
    ) -> None:
        self._lab, self._matrix, self._repository, self._python = lab, matrix, repository, python
        self._build_command, self._folder = build_command, folder

    def name(self, commit: str) -> str:
        if self._build_command:
            return re.sub(r"\.git$", "", self._repository.location.rstrip("/\\")).replace("\\", "/").rpartition("/")[2]
        return commit_wheel(self._lab, self._repository, commit, self._python, self._folder).name

    def settings(self, ends: Sequence[str], tools: Sequence[str]) -> Iterator[Environment]:
        """Sets of other packages that serve both ends: as the newer end wants them, else as the older does."""
        newer, older = sorted(ends, key=self._repository.date, reverse=True)
        for first, second in ((newer, older), (older, newer))[: 1 if self._build_command else 2]:
            held = self._resolve(first, tools, {})
            extra = self._resolve(second, tools, held.packages)
            yield mix(held, extra, extra.packages.keys() - held.packages.keys())

    def environment(self, held: Environment, commit: str) -> Environment:
        if self._build_command:
            return replace(held, tree=self._built_tree(held, commit))
        wheel = commit_wheel(self._lab, self._repository, commit, self._python, self._folder)
        own = Environment(self._python, {wheel.name: wheel.version}, {wheel.name: wheel.digest}, wheels=(wheel,))
        return mix(held, own, [wheel.name])

    def _resolve(self, commit: str, tools: Sequence[str], preferred: dict[str, str]) -> Environment:
        lab, python, needs = self._lab, self._python, self._matrix.needs
        own = () if self._build_command else (commit_wheel(lab, self._repository, commit, python, self._folder),)
        names = [wheel.name for wheel in own]
        day = max(self._repository.date(commit) + timedelta(days=1), python.released)
        request = Request(
            python,
            requirements=(*(text for text in needs.requirements if parsed(text).name not in names), *tools),
            constraints=tuple(text for text in needs.constraints if parsed(text).name not in names),
            cutoff=self._matrix.resolve
            if isinstance(self._matrix.resolve, datetime)
            else day
            if self._matrix.resolve == "era"
            else None,
            undated=tuple(tools),
            forced=tuple(names),  # a commit's own version, such as 2.0.dev0, may not satisfy its dependents
            preferred=preferred,
            wheels=(*own, *wheels_for(lab, needs.sources, python)),
        )
        found = lab.resolve(request)
        if isinstance(found, Hole):
            raise Unavailable(found)
        return replace(found, forced=False)

    def _built_tree(self, held: Environment, commit: str) -> str:
        lab, timeout = self._lab, self._lab.settings.timeout
        key = fingerprint(commit, self._build_command, self._folder, held.key, lab.settings.variables)
        # Built where it stays, since a program may remember the path of its libraries.
        home, failure = lab.cache.wheels / key, "failed-build-" + fingerprint(key, timeout)
        with lab.cache.lock(f"build-{key}"):
            if not (home / "ready").exists():
                if hole := lab.cache.recall(failure, Hole, 0 if lab.catalog.indexes.refresh else FAILED_BUILD_SECONDS):
                    raise Unavailable(hole)
                remove_tree(home)
                home.mkdir(parents=True)
                tree = self._repository.check_out(commit, home / "tree")
                shell = ["cmd", "/c"] if sys.platform == "win32" else ["sh", "-c"]
                with lab.machine.shelf.lend_copy(held) as loan:
                    variables = activated(loan.root, tool_variables() | lab.settings.variables)
                    result = lab.processes.run(
                        [*shell, self._build_command], env=variables, cwd=tree / self._folder, timeout=timeout
                    )
                if result.status:
                    remove_tree(home)
                    if DISK_FULL.search(result.output):
                        raise fault(result.output, f"build commit {commit[:10]}")
                    hole = failed_build(f"commit {commit[:10]}", result, timeout)
                    lab.cache.remember(failure, hole)
                    raise Unavailable(hole)
                (home / "ready").touch()
        return str(home / "tree" / self._folder)
