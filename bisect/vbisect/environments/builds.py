"""Wheels from source, built once, under a time limit, with the tools of their day."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from vbisect.environments import uv_errors
from vbisect.environments.era import Era, timestamp
from vbisect.environments.pip import Pip
from vbisect.index.catalog import Catalog
from vbisect.model.environment import Backend, BuildSettings, Hole, Request, Unavailable
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import File, Release
from vbisect.redaction import anonymize
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.processes import Finished
from vbisect.system.uv import Uv

FAILED_BUILD_SECONDS = 3600
_OLDEST_UV_PYTHON = (3, 6)


def backend_for(python: Interpreter, settings: BuildSettings) -> Backend:
    """Asked to install for 2.7, uv picks the wrong ABI and exits 0."""
    return "virtualenv" if python.series < _OLDEST_UV_PYTHON else settings.backend


def failed_build(label: str, result: Finished, timeout: float) -> Hole:
    if result.stopped:
        reason = f"{label} was still building after {timeout:g} s; --build-timeout gives it longer"
    else:
        exceptions = re.findall(r"^\W*([\w.]*Error: .*)", result.output, re.MULTILINE)
        errors = exceptions or re.findall(
            r"^\W*(.*\berror: (?!Failed to build|\w+-\w+-).*)", result.output, re.MULTILINE
        )
        reason = f"{label} does not build: {errors[-1] if errors else result.tail(1).strip()}"
    return Hole("uninstallable", anonymize(reason)[:400], lasting=False)


class Builder:
    def __init__(self, uv: Uv, pip: Pip, catalog: Catalog, cache: Cache, settings: BuildSettings) -> None:
        self._uv, self._pip, self._catalog, self._cache, self._settings = uv, pip, catalog, cache, settings
        self._failed: dict[str, Hole] = {}

    def wheel(self, name: str, version: str, python: Interpreter) -> Path:
        """A release as a local wheel, downloaded or built."""
        release = self._catalog.release(name, version)
        file, reason = release.fit(python, self._settings.policy) if release else (None, "")
        if not release or not file:
            raise Unavailable(Hole("uninstallable", reason or f"the index has no {name} {version}"))
        return self._catalog.download(file) if file.is_wheel else self.release(release, file, python)

    def release(self, release: Release, source: File, python: Interpreter) -> Path:
        return self.build(
            str(release), source.digest, lambda _: self._catalog.download(source), python, release.uploaded
        )

    def build(
        self, label: str, digest: str, fetch: Callable[[Path], Path], python: Interpreter, day: datetime | None
    ) -> Path:
        """`fetch` is given a scratch folder, and returns the archive or tree to build."""
        settings = self._settings
        key = fingerprint(digest, python.identity, settings.variables, backend_for(python, settings))
        folder, failure = self._cache.wheels / key, "failed-build-" + fingerprint(key, settings.timeout)
        with self._cache.lock(f"build-{key}"):
            if wheel := next(folder.glob("*.whl"), None):
                folder.touch()
                return wheel
            age = 0 if self._catalog.indexes.refresh else FAILED_BUILD_SECONDS
            if known := self._failed.get(key) or self._cache.recall(failure, Hole, age):
                raise Unavailable(known)
            # Today's tools refuse much old code, but those of its day may be too old for a front end.
            cutoffs = [max(day + timedelta(days=1), python.released), None] if day else [None]
            for cutoff in cutoffs:
                with self._cache.scratch() as scratch:
                    result = self._attempt(fetch(scratch), scratch / "wheel", python, cutoff)
                    if result.status == 0:
                        remove_tree(folder)
                        self._cache.wheels.mkdir(exist_ok=True)
                        shutil.move(scratch / "wheel", folder)
                        return next(folder.glob("*.whl"))
                if result.stopped:
                    break
                if result.status < 0:
                    raise uv_errors.fault(f"it was killed by signal {-result.status}", f"build {label}")
            self._failed[key] = failed_build(label, result, settings.timeout)
            self._cache.remember(failure, self._failed[key])
            raise Unavailable(self._failed[key])

    def _attempt(self, source: Path, output: Path, python: Interpreter, cutoff: datetime | None) -> Finished:
        variables, timeout = self._settings.variables, self._settings.timeout
        if backend_for(python, self._settings) == "virtualenv":
            era = Era(Request(python, (), cutoff=cutoff), self._catalog, self._settings.policy)
            arguments = ("wheel", "--no-deps", "--wheel-dir", output, source)
            return self._pip.run(era, *arguments, variables=variables, timeout=timeout)
        result = self._uv(
            "build", "--wheel", "--no-sources", "--python", python.path, "--out-dir", output, source,
            *([f"--exclude-newer={timestamp(cutoff)}"] if cutoff else []), *self._catalog.indexes.uv_flags(),
            variables=variables, timeout=timeout,
        )  # fmt: skip
        if result.status and not result.stopped:
            # The build's own log comes first, and may say anything.
            verdict = "".join(result.stderr.rpartition("error: Failed to build")[1:])
            full = uv_errors.DISK_FULL.search(result.output)
            uv_errors.raise_if_passing(result.output if full else verdict, f"build {source.name}")
            if not verdict.startswith("error: Failed to build"):
                raise uv_errors.fault(result.output, f"build {source.name}")
            for name, _ in uv_errors.absent_packages(verdict):
                self._catalog.releases(name)  # raises if a sign-in page hid a build tool
        return result
