"""virtualenv and pip, for the Pythons that uv does not serve, and on request."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from vbisect.environments import uv_errors
from vbisect.environments.era import Era
from vbisect.environments.tools import tool_folder
from vbisect.errors import MachineError
from vbisect.index.catalog import Catalog
from vbisect.model.environment import Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import File, Release
from vbisect.model.requirement import allows, parsed
from vbisect.system.cache import READY, Cache, remove_tree
from vbisect.system.confinement.jail import Jail, bare_variables
from vbisect.system.processes import Argv, Finished, Processes
from vbisect.system.variables import python_of, tool_variables

# The last release that makes environments for 2.7. It brings pip 20.3.4 for it, and for the other
# old Pythons a pip that still reads legacy metadata.
_OLD_VIRTUALENV = "virtualenv==20.21.1"
_OLDEST_CURRENT = (3, 10)  # older Pythons get the old virtualenv

BuildWheel = Callable[[Release], Path | Hole]


class Pip:
    """Runs virtualenv and pip, without the user's own settings for them."""

    def __init__(self, processes: Processes, cache: Cache, catalog: Catalog) -> None:
        self._processes = processes
        self._cache = cache
        self._catalog = catalog

    def make_environment(self, python: Interpreter, folder: Path, *, seeded: bool = False) -> None:
        """Make a virtual environment in `folder`. It has pip only if it is `seeded`."""
        variables = tool_variables()
        if python.series < _OLDEST_CURRENT:
            virtualenv = tool_folder(_OLD_VIRTUALENV, "old Pythons need", self._processes, self._cache, self._catalog)
            variables["PYTHONPATH"] = str(virtualenv)
            app_data = self._cache.tools / "app-data-1"
        else:
            app_data = self._cache.tools / "app-data-0"
        variables["VIRTUALENV_CONFIG_FILE"] = os.devnull
        command: list[str | Path] = [sys.executable, "-m", "virtualenv", "--python", python.path]
        command += ["--no-periodic-update", "--app-data", app_data]
        if not seeded:
            command.append("--no-seed")
        result = self._processes.run([*command, folder], env=variables, cwd=self._cache.scratches)
        if result.status:
            raise uv_errors.fault(result.output, f"make an environment for Python {python.version}")
        # virtualenv copies Python 2's executable, and conda's looks for its library beside itself.
        if python.series == (2, 7):
            for library in Path(python.path).resolve().parent.parent.glob("lib/libpython2.7.*"):
                (folder / "lib" / library.name).symlink_to(library)

    def run(
        self,
        era: Era,
        *arguments: str | Path,
        build: BuildWheel | None = None,
        variables: Mapping[str, str] = {},
        timeout: float = 3600,
    ) -> Finished:
        """Run pip against an index that holds only what the era may see, and return how it ended.

        pip would run a source release to learn what it needs. With `build`, it is offered a wheel of it instead.
        """
        from vbisect.index.relay import relay

        python = python_of(self._venv_with_pip(era.request.python))
        with relay(self._catalog, lambda name: self._visible_files(era, name, build)) as url:
            return self._run([python, "-m", "pip", *arguments], {**variables, "PIP_INDEX_URL": url}, timeout)

    def _visible_files(self, era: Era, name: str, build: BuildWheel | None) -> list[File]:
        """Return the files of a package that pip may see: one per release, and with `build` only wheels."""
        candidates = []
        for release in self._visible_releases(era, name):
            if file := era.fit(release).file:
                candidates.append((release, file))
        if build is None:
            return [file for _, file in candidates]

        wheels = [file for _, file in candidates if file.is_wheel]
        stated = map(parsed, era.request.requirements + era.request.constraints)
        bounds = [bound for bound in stated if bound.name == name]
        for release, file in reversed(candidates):
            if not all(allows(bound, release.label) for bound in bounds):
                continue
            if not file.is_wheel:
                built = build(release)
                if isinstance(built, Path):
                    wheels.append(File(built.name, built.as_uri(), ""))
            break  # only the newest allowed release is worth a build
        return wheels

    def _visible_releases(self, era: Era, name: str) -> list[Release]:
        """Return a package's pinned release, or else those of the era that are not yanked, oldest first."""
        if name in era.pins:
            pinned = self._catalog.release(name, era.pins[name])
            if pinned:
                return [pinned]
        return [release for release in era.releases(name) if not release.yanked]

    def confined(
        self, python: Interpreter, *arguments: str | Path, jail: Jail, variables: Mapping[str, str], timeout: float
    ) -> Finished:
        """Run pip in the sandbox with no index, and return how it ended."""
        venv = self._venv_with_pip(python)
        env = bare_variables() | {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", **variables}
        command: Argv = [python_of(venv), "-m", "pip", *arguments]
        folder = Path(jail.writable[0])
        return self._processes.run(command, env=env, cwd=folder, timeout=timeout, jail=jail.showing(venv))

    def install(self, python: Interpreter, folder: Path, wheel: Path) -> Finished:
        """Install just this wheel into the environment in `folder`, and return how pip ended."""
        # pip runs from outside, since some packages call on it at import if they find it.
        (pip,) = self._venv_with_pip(python).glob("[Ll]ib/**/site-packages/pip")
        flags = ["--no-index", "--no-deps", "--ignore-installed", "--no-compile"]
        return self._run([python_of(folder), pip, "install", *flags, wheel], {}, 3600)

    def _run(self, command: list[str | Path], variables: Mapping[str, str], timeout: float) -> Finished:
        """Run a pip command, and return how it ended. Raise if the disk is full."""
        settings = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_TIMEOUT": "600",
            "no_proxy": "127.0.0.1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_INPUT": "1",
        }
        env = tool_variables() | settings | dict(variables)
        result = self._processes.run(command, env=env, cwd=self._cache.scratches, timeout=timeout)
        if result.status and uv_errors.DISK_FULL.search(result.output):
            raise uv_errors.fault(result.output, "run pip")
        return result

    def _venv_with_pip(self, python: Interpreter) -> Path:
        """Return the folder of an environment of this Python that has pip. It is made on first use."""
        if not python.has_installer:
            raise MachineError(f"no installer here runs on Python {python.version}", "use 2.7, or 3.5 and up")
        folder = self._cache.tools / f"pip-{fingerprint(python.path, python.identity)}"
        with self._cache.lock(folder.name):
            if not (folder / READY).exists():
                remove_tree(folder)
                self.make_environment(python, folder, seeded=True)
                (folder / READY).touch()
        return folder
