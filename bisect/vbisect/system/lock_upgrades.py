"""Having uv, Poetry or PDM work out a new lock. They work in a shadow of the project, so the real lock stays."""

import contextlib
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.errors import Inconclusive
from vbisect.redaction import anonymize
from vbisect.system.cache import Cache
from vbisect.system.lock_tools import TOOLS, LockTools
from vbisect.system.shadow_folder import make_shadow, with_real_paths

_UPGRADE_ALL = {"uv": ["uv", "lock", "--upgrade"], "poetry": ["poetry", "update", "--lock"], "pdm": ["pdm", "lock"]}
_POETRY_ENTRY = re.compile(rb'(?m)^(name = "([^"]+)"\r?\nversion = ")[^"]+')
# Poetry would otherwise make an environment for the shadow, in the user's own cache.
_VARIABLES = {"POETRY_VIRTUALENVS_CREATE": "false", "PDM_CHECK_UPDATE": "false"}


def upgrading_command(tool: str, names: Sequence[str]) -> list[str]:
    """Return the command that moves these packages to their newest releases in a tool's lock; with no names, all."""
    if not names:
        return _UPGRADE_ALL[tool]
    if tool == "uv":
        return ["uv", "lock", *(f"--upgrade-package={name}" for name in names)]
    if tool == "poetry":
        return ["poetry", "update", "--lock", *names]
    return ["pdm", "update", "--no-sync", *names]


class LockUpgrades:
    """Gives the content that a lock would have after a change. Raises Inconclusive if its tool fails."""

    def __init__(self, lock: Path, lock_tools: LockTools, cache: Cache) -> None:
        self._lock = lock.parent.resolve() / lock.name
        self._tool = TOOLS[lock.name]
        self._lock_tools = lock_tools
        self._cache = cache

    def newest(self, content: bytes, names: Sequence[str]) -> bytes:
        """Return the lock with these packages, or else all, at the newest releases that its tool allows."""
        return self._after(content, upgrading_command(self._tool, names))

    def with_versions(self, content: bytes, versions: Mapping[str, str]) -> bytes:
        """Return the lock with some packages taken back to these versions."""
        if self._tool == "uv":  # for an older Python, the lock may need a still older release
            limits = [f"--upgrade-package={name}<={version}" for name, version in versions.items()]
            return self._after(content, ["uv", "lock", *limits])
        command = self._lock_tools.following_command(self._lock)
        if self._tool == "poetry":  # it has no flag for this, but keeps the versions that it finds and mends the rest
            return self._after(_with_poetry_versions(content, versions), command)
        content = _without_entries(content, versions)  # PDM would reuse them, whatever it is told
        with self._cache.scratch() as scratch:
            (scratch / "versions.txt").write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
            return self._after(content, [*command, "--override", str(scratch / "versions.txt")])

    def _after(self, content: bytes, command: Sequence[str]) -> bytes:
        """Return what a command makes of the lock with this content."""
        with self._shadow() as (shadow, scratch):
            (shadow / self._lock.name).write_bytes(content)
            result = self._lock_tools.run(command, shadow, _VARIABLES)
            if result.status:
                message = anonymize(f"`{shlex.join(command[:3])}` failed, and nothing is changed:\n{result.tail()}")
                raise Inconclusive(message, f"see whether `{shlex.join(_UPGRADE_ALL[self._tool])}` works here")
            return with_real_paths((shadow / self._lock.name).read_bytes(), shadow, self._lock.parent, scratch)

    @contextlib.contextmanager
    def _shadow(self) -> Iterator[tuple[Path, Path]]:
        """Yield a shadow of the lock's folder, and the scratch folder that it lies in."""
        with self._cache.scratch() as scratch:
            yield make_shadow(self._lock.parent, scratch), scratch


def _with_poetry_versions(content: bytes, versions: Mapping[str, str]) -> bytes:
    """Return a poetry.lock in which only the version numbers of some packages are changed."""

    def renumbered(entry: re.Match[bytes]) -> bytes:
        """Return the first two lines of one package."""
        version = versions.get(canonicalize_name(entry[2].decode()))
        if version is None:
            return entry[0]
        return entry[1] + version.encode()

    return _POETRY_ENTRY.sub(renumbered, content)


def _without_entries(content: bytes, names: Collection[str]) -> bytes:
    """Return a pdm.lock without some of its packages."""
    import tomlkit

    document = tomlkit.parse(content)
    packages = document["package"]
    for position in reversed(range(len(packages))):
        if canonicalize_name(packages[position]["name"]) in names:
            del packages[position]
    return tomlkit.dumps(document).encode()
