"""uv as a backend."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from vbisect.environments import uv_errors
from vbisect.environments.backend import Resolution
from vbisect.environments.bench import bench
from vbisect.environments.builds import Builder
from vbisect.environments.era import Era, timestamp
from vbisect.environments.uv_resolver import UvResolver, metadata_settings
from vbisect.index.catalog import Catalog
from vbisect.index.config import local_path
from vbisect.model.environment import BuildSettings, Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Declared
from vbisect.system.cache import Cache
from vbisect.system.processes import Finished
from vbisect.system.sandbox import Jail
from vbisect.system.uv import Uv


class UvBackend:
    def __init__(self, uv: Uv, catalog: Catalog, cache: Cache, settings: BuildSettings) -> None:
        self._uv, self._catalog, self._cache, self._settings = uv, catalog, cache, settings

    def resolve(self, era: Era, builder: Builder) -> Resolution | Hole:
        return UvResolver(era, self._uv, builder, self._cache).resolve()

    def build(self, era: Era, source: Path, output: Path) -> Finished:
        python, cutoff = era.request.python, era.request.cutoff
        result = self._uv(
            "build", "--wheel", "--no-sources", "--python", python.path, "--out-dir", output, source,
            *([f"--exclude-newer={timestamp(cutoff)}"] if cutoff else []), *self._catalog.indexes.uv_flags(),
            variables=self._settings.variables, timeout=self._settings.timeout,
        )  # fmt: skip
        if result.status and not result.stopped:
            # The build's own log comes first, and may say anything.
            _, heading, verdict = result.stderr.rpartition("error: Failed to build")
            full = uv_errors.DISK_FULL.search(result.output)
            uv_errors.raise_if_passing(result.output if full else heading + verdict, f"build {source.name}")
            if not heading:
                raise uv_errors.fault(result.output, f"build {source.name}")
            for name, _ in uv_errors.absent_packages(verdict):
                self._catalog.releases(name)  # raises if a sign-in page hid a build tool
        return result

    def build_confined(self, python: Interpreter, source: Path, output: Path, tools: Path, jail: Jail) -> Finished:
        return self._uv.confined(
            "build", "--wheel", "--no-sources", "--python", python.path, "--out-dir", output, source,
            "--no-index", "--find-links", tools,
            jail=jail, variables=self._settings.variables, timeout=self._settings.timeout,
        )  # fmt: skip

    def wanted_as_files(self, environment: Environment) -> Iterable[str]:
        return environment.built

    def install(self, environment: Environment, root: Path, files: Mapping[str, Path]) -> Finished:
        indexes = self._catalog.indexes
        mended = {(name, environment.packages[name]): Declared() for name in environment.mended}
        lines = [
            files[name].as_uri() if name in files else self._line(name, version, environment)
            for name, version in environment.packages.items()
        ]
        with bench(self._uv, self._cache, environment.python, root) as place:
            (place / "uv.toml").write_text("\n".join(metadata_settings(mended)), encoding="utf-8")
            (place / "pins.txt").write_text("\n".join(lines), encoding="utf-8")
            command = ("pip", "install", "--python", place, "--no-deps", "--only-binary=:all:", "--link-mode=hardlink")

            def attempt(*reach: str) -> Finished:
                return self._uv(
                    *command, *reach, *indexes.uv_flags(), "-r", place / "pins.txt", config=place / "uv.toml"
                )

            # The versions are exact, so the cache cannot lead to others; the network is only for what it lacks.
            result = attempt("--offline")
            if result.status and not indexes.offline:
                result = attempt()
                if result.status and re.search("No solution found|Hash mismatch", result.stderr):
                    result = attempt("--refresh")
        return result

    def _line(self, name: str, version: str, environment: Environment) -> str:
        """uv's cache goes by name and version, and would hand out the old content of a rebuilt wheel."""
        release = self._catalog.release(name, version)
        wheels = [file for file in release.files if file.is_wheel] if release else []
        if local := [file for file in wheels if local_path(file.url) and file.digest == environment.digests[name]]:
            return local[0].url
        usable = [file for file in wheels if environment.python.tag_ranks.keys() & file.tags]
        hashes = [f"--hash=sha256:{file.digest}" for file in usable] if all(file.is_hashed for file in usable) else []
        return " ".join([environment.pin(name), *hashes])
