"""uv as a backend."""

import re
from pathlib import Path

from vbisect.environments import uv_errors
from vbisect.environments.backend import Resolution
from vbisect.environments.builds import Builder
from vbisect.environments.era import Era
from vbisect.environments.plain_resolution import plain_resolution
from vbisect.environments.uv_resolver import UvResolver, without_metadata
from vbisect.index.catalog import Catalog
from vbisect.model.environment import BuildSettings, Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.system.cache import Cache
from vbisect.system.confinement.jail import Jail
from vbisect.system.processes import Finished
from vbisect.system.uv import Uv

_RELOCATABLE_START = re.compile(rb"#!/bin/sh\n(?P<coding>(#.*\n)?)'''exec' .*\n' '''\n")


class UvBackend:
    """Resolves, builds and installs with uv."""

    is_relocatable = True

    def __init__(self, uv: Uv, catalog: Catalog, cache: Cache, settings: BuildSettings) -> None:
        self._uv = uv
        self._catalog = catalog
        self._cache = cache
        self._settings = settings

    def resolve(self, era: Era, builder: Builder) -> Resolution | Hole:
        """Return the versions that satisfy the era's request, or why there are none."""
        if resolution := plain_resolution(era):
            return resolution
        return UvResolver(era, self._uv, builder, self._cache).resolve()

    def build(self, era: Era, source: Path, output: Path) -> Finished:
        """Build a wheel into the folder `output` with the era's build tools, and return how uv ended."""
        from vbisect.index.relay import relay

        # uv's cache is of no use: it goes by the index's URL, which is never the same again.
        arguments: list[str | Path] = ["build", "--wheel", "--no-sources", "--no-cache"]
        arguments += ["--python", era.request.python.path, "--out-dir", output, source]
        with relay(self._catalog, era.files, with_metadata=True) as url:
            result = self._uv(*arguments, index=url, variables=self._settings.variables, timeout=self._settings.timeout)
        if result.status and not result.stopped:
            _raise_unless_source_failed(result, f"build {source.name}")
        return result

    def build_confined(self, python: Interpreter, source: Path, output: Path, tools: Path, jail: Jail) -> Finished:
        """Build a wheel in the sandbox with only the wheels in `tools`, and return how uv ended."""
        arguments: list[str | Path] = ["build", "--wheel", "--no-sources", "--python", python.path]
        arguments += ["--out-dir", output, source, "--no-index", "--find-links", tools]
        settings = self._settings
        return self._uv.confined(*arguments, jail=jail, variables=settings.variables, timeout=settings.timeout)

    def create(self, python: Interpreter, root: Path) -> None:
        """Make an empty virtual environment at `root`."""
        # For a Python that it manages, uv points the environment through a link that moves to each new patch release,
        # and that the sandbox does not show. With its store out of sight, it uses the very path that it is given.
        no_store = {"UV_PYTHON_INSTALL_DIR": str(root / "no-managed-pythons")}
        result = self._uv("venv", "--no-project", "--relocatable", "--python", python.path, root, overrides=no_store)
        if result.status:
            raise uv_errors.fault(result.output, f"make an environment for Python {python.version}")
        # Otherwise each install would make this, and it would pass for a file of that package.
        (root / ".lock").touch()
        (root / ".lock").chmod(0o666)

    def install(self, environment: Environment, name: str, wheel: Path, root: Path) -> Finished:
        """Install a package of the environment, alone, in the one at `root`. Return how uv ended."""
        arguments: list[str | Path] = ["pip", "install", "--python", root, "--no-deps", "--only-binary=:all:"]
        arguments += ["--link-mode=hardlink", "--no-index", "--offline"]
        # Found in its folder, a wheel leaves no direct_url.json. But uv's cache would then miss that it was rebuilt,
        # so only downloads are installed that way.
        if wheel.parent.parent == self._cache.downloads and name in environment.from_index:
            arguments += ["--find-links", wheel.parent.as_uri(), environment.pin(name)]
        else:
            arguments.append(wheel.as_uri())
        if name in environment.mended:
            with self._cache.scratch() as scratch:
                (scratch / "uv.toml").write_text(without_metadata(name), encoding="utf-8")
                result = self._uv(*arguments, config=scratch / "uv.toml")
        else:
            result = self._uv(*arguments)
        for script in root.glob("bin/*"):
            _keep_future_imports_valid(script)
        return result


def _keep_future_imports_valid(script: Path) -> None:
    """Give a plain `#!` line to a script that has `from __future__`.

    uv starts a relocatable script with a string. Before a docstring, that would make such an import a syntax error.
    """
    if script.is_symlink() or not script.is_file():
        return
    with script.open("rb") as file:
        start = _RELOCATABLE_START.match(file.read(1000))
    if not start:
        return
    code = script.read_bytes()[start.end() :]
    if re.search(rb"(?m)^from __future__ import", code):
        script.write_bytes(b"#!/usr/bin/env python\n" + start["coding"] + code)


def _raise_unless_source_failed(result: Finished, task: str) -> None:
    """Raise if a failed `uv build` was the fault of the machine or the network, or has a cause that is unknown."""
    if uv_errors.DISK_FULL.search(result.output):
        raise uv_errors.fault(result.output, task)
    # The build's own log comes first, and may say anything.
    _, heading, explanation = result.stderr.rpartition("error: Failed to build")
    uv_errors.raise_if_transient(heading + explanation, task)
    if not heading:
        raise uv_errors.fault(result.output, task)
