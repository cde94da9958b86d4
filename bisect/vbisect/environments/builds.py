"""Wheels from source, built once, under a time limit, with the tools of their day."""

import re
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from vbisect.environments import uv_errors
from vbisect.environments.backend import Backends, backend_for
from vbisect.environments.era import Era
from vbisect.index.catalog import Catalog
from vbisect.model.environment import BuildSettings, Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.request import Request, cutoff_for
from vbisect.redaction import anonymize
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.processes import Finished

FAILED_BUILD_SECONDS = 3600


def failed_build(label: str, result: Finished, timeout: float) -> Hole:
    if result.stopped:
        reason = f"{label} was still building after {timeout:g} s; --build-timeout gives it longer"
    else:
        exceptions = re.findall(r"^\W*([\w.]*Error: .*)", result.output, re.MULTILINE)
        errors = exceptions or re.findall(
            r"^\W*(.*\berror: (?!Failed to build|\w+-\w+-).*)", result.output, re.MULTILINE
        )
        reason = f"{label} does not build: {errors[-1] if errors else result.tail(1).strip()}"
    return Hole("uninstallable", anonymize(reason)[:400])


class Builder:
    def __init__(self, backends: Backends, catalog: Catalog, cache: Cache, settings: BuildSettings) -> None:
        self._backends, self._catalog, self._cache, self._settings = backends, catalog, cache, settings
        self._failed: dict[str, Hole] = {}

    def wheel(self, name: str, version: str, python: Interpreter) -> Path | Hole:
        """A release as a local wheel, downloaded or built."""
        release = self._catalog.release(name, version)
        file, reason = release.fit(python, self._settings.policy) if release else (None, "")
        if not release or not file:
            return Hole("uninstallable", reason or f"the index has no {name} {version}")
        if file.is_wheel:
            return self._catalog.download(file)
        return self.build(str(release), file.digest, lambda _: self._catalog.download(file), python, release.uploaded)

    def build(
        self, label: str, digest: str, fetch: Callable[[Path], Path], python: Interpreter, day: datetime | None
    ) -> Path | Hole:
        """`fetch` is given a scratch folder, and returns the archive or tree to build."""
        backend = backend_for(python, self._settings)
        key = fingerprint(digest, python.identity, backend)

        def make(folder: Path) -> Finished:
            # Today's tools refuse much old code, but those of its day may be too old for a front end.
            for cutoff in [cutoff_for("era", python, [day]), None] if day else [None]:
                era = Era(Request(python).as_of(cutoff), self._catalog, self._settings.policy)
                with self._cache.scratch() as scratch:
                    result = self._backends[backend].build(era, fetch(scratch), scratch / "wheel")
                    if result.status == 0:
                        shutil.move(scratch / "wheel", folder)
                if result.status <= 0 or result.stopped:
                    break
            return result

        return self.once(label, key, "*.whl", make)

    def once(self, label: str, key: str, product: str, make: Callable[[Path], Finished]) -> Path | Hole:
        """The file that `make` leaves in its folder if it succeeds. A failure is remembered for a while."""
        key = fingerprint(key, self._settings.variables)
        folder, failure = self._cache.wheels / key, "failed-build-" + fingerprint(key, self._settings.timeout)
        with self._cache.lock(f"build-{key}"):
            if not any(folder.glob(product)):
                age = 0 if self._catalog.indexes.refresh else FAILED_BUILD_SECONDS
                if known := self._failed.get(key) or self._cache.recall(failure, Hole, age):
                    return known
                remove_tree(folder)
                self._cache.wheels.mkdir(exist_ok=True)
                if (result := make(folder)).status:
                    remove_tree(folder)
                    if result.status < 0 and not result.stopped:
                        raise uv_errors.fault(f"it was killed by signal {-result.status}", f"build {label}")
                    if uv_errors.DISK_FULL.search(result.output):
                        raise uv_errors.fault(result.output, f"build {label}")
                    self._failed[key] = failed_build(label, result, self._settings.timeout)
                    self._cache.remember(failure, self._failed[key])
                    return self._failed[key]
            folder.touch()
            return next(folder.glob(product))
