"""Resolving with pip: what it downloads is the resolved set."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from vbisect.environments import uv_errors
from vbisect.environments.builds import Builder, failed_build
from vbisect.environments.era import Era
from vbisect.environments.pip import Pip
from vbisect.model.environment import BuildSettings, Hole, Unavailable
from vbisect.model.requirement import in_force
from vbisect.system.cache import Cache
from vbisect.system.processes import Finished

_MISSING = re.compile(r"No matching distribution found for (([\w.-]+)\S*)")
_CONFLICT = re.compile(r"ResolutionImpossible|conflicting dependencies")
_BUILD = re.compile(r"Command errored out|subprocess-exited-with-error|metadata-generation-failed")
_FILE = re.compile(r"(.+?)-(\d[^-]*)(?:-.+\.whl|\.tar\.gz|\.zip)")


class PipResolver:
    def __init__(self, era: Era, pip: Pip, builder: Builder, cache: Cache, settings: BuildSettings) -> None:
        self._era, self._pip, self._builder, self._cache, self._settings = era, pip, builder, cache, settings
        self._request = era.request
        self.forced = False

    def resolve(self) -> dict[str, str]:
        request = self._request
        stated = list(in_force(request.requirements, request.python))
        local = {wheel.name: wheel.version for wheel in request.wheels}
        if request.exact:
            return {each.name: self._era.pins[each.name] for each in stated} | local
        try:
            return self._download([*request.requirements, *(wheel.path for wheel in request.wheels)])
        except Unavailable:
            if not request.forced:
                raise
        # pip has no overrides: resolve what the forced packages need, leaving out each other.
        from vbisect.index.metadata import read_wheel

        self.forced = True
        forced = {each.name: self._era.pins[each.name] for each in stated if each.name in request.forced}
        wheels = {wheel.name: Path(wheel.path) for wheel in request.wheels}
        wheels |= {name: self._builder.wheel(name, version, request.python) for name, version in forced.items()}
        needs = list(stated)
        for name, wheel in wheels.items():
            extras = [extra for each in stated if each.name == name for extra in each.extras]
            needs += in_force(read_wheel(wheel).requires, request.python, extras)
        others = [str(each).partition(";")[0] for each in needs if each.name not in wheels]
        return (self._download(others) if others else {}) | forced | local

    def _download(self, requirements: list[str]) -> dict[str, str]:
        preferred = {n: v for n, v in self._request.preferred.items() if n not in self._era.pins}
        while True:
            result, packages = self._attempt(requirements, [f"{n}=={v}" for n, v in preferred.items()])
            if result.status == 0:
                return packages
            text = result.output
            missing = _MISSING.search(text)
            blocking = [n for n in preferred if re.search(rf"\(constraint\) {re.escape(n)}==", text, re.I)]
            if preferred:
                preferred = {name: preferred[name] for name in preferred if blocking and name not in blocking}
            elif not (missing and self._era.extend(canonicalize_name(missing[2]))):
                raise Unavailable(self._explain(result))

    def _attempt(self, requirements: list[str], extra: Iterable[str]) -> tuple[Finished, dict[str, str]]:
        with self._cache.scratch() as scratch:
            constraints = scratch / "constraints.txt"
            constraints.write_text("\n".join([*self._request.constraints, *extra]), encoding="utf-8")
            result = self._pip.run(
                self._era, "download", "--dest", scratch / "files", "--constraint", constraints, *requirements,
                variables=self._settings.variables, timeout=self._settings.timeout,
            )  # fmt: skip
            files = [_FILE.fullmatch(path.name) for path in scratch.glob("files/*")]
        return result, {canonicalize_name(file[1]): str(Version(file[2])) for file in files if file}

    def _explain(self, result: Finished) -> Hole:
        text = result.output
        if _CONFLICT.search(text):
            cause = text.partition("The conflict is caused by:")[2].partition("To fix this")[0]
            return Hole("conflict", "; ".join(filter(None, map(str.strip, cause.splitlines()))) or "pip says so")
        if result.stopped or _BUILD.search(text):
            return failed_build("a source release", result, self._settings.timeout)
        if missing := _MISSING.search(text):
            # pip is shown only the pinned release, so it finds none for a requirement that excludes it.
            if version := self._era.pins.get(name := canonicalize_name(missing[2])):
                pinned = self._era.catalog.release(name, version)
                if pinned and self._era.fit(pinned).file:
                    return Hole("conflict", f"{missing[1]} is required")
            return Hole("uninstallable", f"no release for {missing[1]} installs on this Python")
        if refusal := re.search(r"[^\n]*requires a different Python[^\n]*", text):
            return Hole("uninstallable", refusal[0])
        raise uv_errors.fault(text, "resolve with pip")
