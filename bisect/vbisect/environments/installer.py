"""Installing a resolved set into a new virtual environment."""

import re
from pathlib import Path

from packaging.version import Version

from vbisect.environments import uv_errors
from vbisect.environments.backend import Backends
from vbisect.environments.builds import Builder
from vbisect.environments.seal import Distribution, distributions
from vbisect.errors import MachineError
from vbisect.model.environment import Environment, Hole
from vbisect.system.uv import Uv

_BROKEN_WHEEL = re.compile(r".*(The wheel is invalid|is not a supported wheel).*")


class Installer:
    def __init__(self, backends: Backends, builder: Builder, uv: Uv) -> None:
        self._backends, self._builder, self._uv = backends, builder, uv

    def install(self, environment: Environment, root: Path) -> list[Distribution] | Hole:
        backend = self._backends[environment.backend]
        files = {wheel.name: Path(wheel.path) for wheel in environment.wheels}
        for name in backend.wanted_as_files(environment):
            file = self._builder.wheel(name, environment.packages[name], environment.python)
            if isinstance(file, Hole):
                return file
            files[name] = file
        result = backend.install(environment, root, files)
        if result.status:
            if (broken := _BROKEN_WHEEL.search(result.output)) and not uv_errors.DISK_FULL.search(result.output):
                return Hole("uninstallable", broken[0].strip())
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
