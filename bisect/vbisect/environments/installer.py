"""Installing a resolved set into a new virtual environment."""

from __future__ import annotations

import re
from pathlib import Path

from packaging.version import Version

from vbisect.environments import uv_errors
from vbisect.environments.bench import bench
from vbisect.environments.builds import Builder
from vbisect.environments.pip import Pip
from vbisect.environments.seal import Distribution, distributions
from vbisect.environments.uv_resolver import metadata_settings
from vbisect.errors import MachineError
from vbisect.index.catalog import Catalog
from vbisect.index.config import local_path
from vbisect.model.environment import Environment, Hole, Unavailable
from vbisect.model.release import Declared
from vbisect.system.cache import Cache
from vbisect.system.processes import Finished
from vbisect.system.uv import Uv

_BROKEN_WHEEL = re.compile(r".*(The wheel is invalid|is not a supported wheel).*")


class Installer:
    def __init__(self, uv: Uv, pip: Pip, builder: Builder, catalog: Catalog, cache: Cache) -> None:
        self._uv, self._pip, self._builder, self._catalog, self._cache = uv, pip, builder, catalog, cache

    def install(self, environment: Environment, root: Path) -> list[Distribution]:
        python = environment.python
        files = {wheel.name: Path(wheel.path) for wheel in environment.wheels}
        local = environment.built if environment.backend == "uv" else environment.packages.keys() - files.keys()
        files |= {name: self._builder.wheel(name, environment.packages[name], python) for name in local}
        if environment.backend == "uv":
            result = self._with_uv(environment, root, files)
        else:
            self._pip.make_environment(python, root)
            result = self._pip.install(python, root, list(files.values()))
        if result.status:
            if (broken := _BROKEN_WHEEL.search(result.output)) and not uv_errors.DISK_FULL.search(result.output):
                raise Unavailable(Hole("uninstallable", broken[0].strip(), lasting=False))
            raise uv_errors.fault(result.output, "install")

        installed = list(distributions(root))
        got = {each.name: Version(each.version.replace("_", "+")).public for each in installed}
        wanted = {name: Version(version).public for name, version in environment.packages.items()}
        for name in got.keys() | wanted.keys():
            if name not in got or name not in wanted or Version(got[name]) != Version(wanted[name]):
                raise MachineError(f"asked for {name} {wanted.get(name)}, but {got.get(name)} was installed")
        return installed

    def forget(self, packages: list[str]) -> None:
        """Drop spoilt copies from uv's cache."""
        result = self._uv("cache", "clean", *packages)
        if result.status:
            raise uv_errors.fault(result.output, "clean uv's cache")

    def _with_uv(self, environment: Environment, root: Path, files: dict[str, Path]) -> Finished:
        with bench(self._uv, self._cache, environment.python, root) as place:
            return self._fill(environment, place, files)

    def _fill(self, environment: Environment, root: Path, files: dict[str, Path]) -> Finished:
        mended = {(name, environment.packages[name]): Declared() for name in environment.mended}
        (root / "uv.toml").write_text("\n".join(metadata_settings(mended)), encoding="utf-8")
        lines = [
            files[name].as_uri() if name in files else self._line(name, v, environment)
            for name, v in environment.packages.items()
        ]
        (root / "pins.txt").write_text("\n".join(lines), encoding="utf-8")
        command = ("pip", "install", "--python", root, "--no-deps", "--only-binary=:all:", "--link-mode=hardlink")
        # The versions are exact, so the cache cannot lead to others; the network is only for what it lacks.
        for reach in (["--offline"], [], ["--refresh"])[: 1 if self._catalog.indexes.offline else 3]:
            result = self._uv(
                *command, *reach, *self._catalog.indexes.uv_flags(), "-r", root / "pins.txt", config=root / "uv.toml"
            )
            if result.status == 0 or (not reach and not re.search("No solution found|Hash mismatch", result.stderr)):
                break
        return result

    def _line(self, name: str, version: str, environment: Environment) -> str:
        """uv's cache goes by name and version, and would hand out the old content of a rebuilt wheel."""
        release = self._catalog.release(name, version)
        wheels = [file for file in release.files if file.is_wheel] if release else []
        if local := [file for file in wheels if local_path(file.url) and file.digest == environment.digests[name]]:
            return local[0].url
        usable = [file for file in wheels if environment.python.tag_ranks.keys() & file.tags]
        hashes = [f"--hash=sha256:{file.digest}" for file in usable] if all(file.is_hashed for file in usable) else []
        return " ".join([f"{name}=={version}", *hashes])
