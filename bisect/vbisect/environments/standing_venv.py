"""Empty virtual environments that stay in the cache. Packages are moved into one for a run, and out again."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from vbisect.environments import integrity
from vbisect.environments.backend import Backends
from vbisect.environments.distributions import site_packages
from vbisect.model.environment import Environment
from vbisect.model.fingerprint import fingerprint
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.uv import uv_version

# It holds the manifest. It is away while the environment is made or used, which exposes work that was cut short.
EMPTY_MARKER = "empty"
# What vbisect adds to every site-packages folder.
_OWN_FILES = {"_vbisect_pytest_plugin.py": Path(__file__).with_name("pytest_plugin.py").read_text("utf-8")}


@dataclass
class StandingVenv:
    """A virtual environment that one user has to itself, with room beside it."""

    folder: Path
    manifest: integrity.Manifest  # of the environment while it is empty

    @property
    def root(self) -> Path:
        """Return the folder of the environment itself."""
        return self.folder / "venv"


class StandingVenvs:
    """Hands out empty environments, and makes another when all are in use."""

    def __init__(self, backends: Backends, cache: Cache) -> None:
        self._backends = backends
        self._cache = cache
        self._version = fingerprint(uv_version(), str(cache.root), _OWN_FILES)

    @contextlib.contextmanager
    def acquire(self, environment: Environment, purpose: str) -> Iterator[StandingVenv]:
        """Yield an empty environment with the Python of this one, from among those that are kept for the purpose."""
        python = environment.python
        key = fingerprint(python.path, python.identity, environment.backend, self._version)
        for number in itertools.count():
            folder = self._cache.environments / f"{purpose}-{key[:12]}-{number}"
            with self._cache.lock(folder.name, wait=False) as is_free:
                if not is_free:
                    continue
                venv = _claim(folder) or self._create(environment, folder)
                yield venv
                (folder / EMPTY_MARKER).write_bytes(msgspec.msgpack.encode(venv.manifest))
                return

    def _create(self, environment: Environment, folder: Path) -> StandingVenv:
        """Return a new empty environment, in place of whatever the folder held."""
        remove_tree(folder)
        folder.mkdir(parents=True)
        venv = StandingVenv(folder, {})
        self._backends[environment.backend].create(environment.python, venv.root)
        for name, text in _OWN_FILES.items():
            (site_packages(venv.root) / name).write_text(text, encoding="utf-8")
        venv.manifest = integrity.stamp_tree(str(venv.root), integrity.statuses(str(venv.root)))
        return venv


def _claim(folder: Path) -> StandingVenv | None:
    """Return the environment in a folder with its marker taken away, or None unless it is whole and empty."""
    marker = folder / EMPTY_MARKER
    try:
        manifest = msgspec.msgpack.decode(marker.read_bytes(), type=integrity.Manifest)
        os.unlink(marker)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    venv = StandingVenv(folder, manifest)
    changes = integrity.changes(str(venv.root), manifest)
    if changes.altered or changes.added:
        return None
    return venv
