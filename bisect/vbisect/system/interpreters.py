"""Finding Pythons: beside vbisect, in pyenv and conda, on PATH, and through uv."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from packaging.version import Version

from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.system.cache import READY, Cache
from vbisect.system.processes import Processes
from vbisect.system.shell import tool_variables
from vbisect.system.uv import Uv

_DESCRIBE = """
import json, os, platform, sys, sysconfig
version = platform.python_version().rstrip("+")
flags = getattr(sys, "abiflags", "m" if sys.version_info < (3, 8) else "")
if sys.version_info[0] == 2 and sys.maxunicode > 0xFFFF:
    flags += "u"
print(json.dumps([version, sys.version, "cp%d%d%s" % (sys.version_info[0], sys.version_info[1], flags), {
    "implementation_name": platform.python_implementation().lower(), "implementation_version": version,
    "os_name": os.name, "platform_machine": platform.machine(), "platform_system": platform.system(),
    "platform_python_implementation": platform.python_implementation(), "sys_platform": sys.platform,
    "python_full_version": version, "python_version": "%d.%d" % sys.version_info[:2]},
    sysconfig.get_platform(), sys.maxsize > 2 ** 32]))
"""
_SERIES_IN_PATH = re.compile(r"python(\d\.\d+)(?:\.exe)?$|(?:versions[/\\]|cpython-)(\d\.\d+)")
_OLDEST_DOWNLOAD = Version("3.8")  # of uv's
_EXECUTABLE = "python.exe" if sys.platform == "win32" else "bin/python"


class Interpreters:
    def __init__(
        self, processes: Processes, cache: Cache, *, offline: bool, fetch: Callable[[str], None] = lambda _: None
    ) -> None:
        """`fetch` puts a series into the cache, where uv cannot download it."""
        self._fetch = fetch
        self._processes, self._cache, self._offline = processes, cache, offline
        self._uv = Uv(processes, cache)

    def find(self, wanted: str) -> Interpreter | None:
        """By path, or by version: the nearest patch release of that series."""
        if not wanted[0].isdigit():
            return self._describe(wanted)
        version = Version(wanted)
        prefix = version.release[:2]
        for paths in (_local_paths(), self._fetched(prefix), self._uv_paths(), self._download(wanted)):
            likely = (path for path in paths if _may_be(path, prefix))
            found = [p for p in map(self._describe, likely) if p and _is_usual(p, prefix)]
            if found and len(version.release) > 2:
                return min(found, key=lambda python: abs(Version(python.version).micro - version.micro))
            if found:
                return max(found, key=lambda python: Version(python.version))
        return None

    def installed(self) -> list[Interpreter]:
        """The newest of each series, oldest series first."""
        found = [
            python
            for python in map(self._describe, [*_local_paths(), *self._fetched(())])
            if python and _is_usual(python, ())
        ]
        by_series = {p.series: p for p in sorted(found, key=lambda p: (Version(p.version), -found.index(p)))}
        return list(by_series.values())

    def _uv_paths(self) -> Iterator[str]:
        listed = self._uv("python", "list", "--only-installed", "--output-format=json")
        if listed.status == 0:
            yield from (entry["path"] for entry in json.loads(listed.stdout))

    def _download(self, wanted: str) -> Iterator[str]:
        series = ".".join(wanted.split(".")[:2])
        if not self._offline and os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual"):
            install = ("python", "install", "--no-bin", "--no-registry", series)
            is_offered = series == "3" or Version(series) >= _OLDEST_DOWNLOAD
            if is_offered and not self._uv(*install, timeout=600).status:
                yield from self._uv_paths()
            elif "." in series:
                self._fetch(series)
                yield from self._fetched(Version(series).release)

    def _fetched(self, prefix: tuple[int, ...]) -> Iterator[str]:
        for marker in sorted(self._cache.pythons.glob(f"*/{READY}")):
            if Version(marker.parent.name).release == prefix:
                os.utime(marker.parent)  # as used, for eviction
            yield str(marker.parent / _EXECUTABLE)

    def _describe(self, path: str) -> Interpreter | None:
        try:
            path = os.path.realpath(path)
            status = os.stat(path)
            key = "interpreter-" + fingerprint(path, status.st_size, status.st_mtime_ns)
            if known := self._cache.recall(key, Interpreter):
                return known
        except OSError:
            return None
        if not os.access(path, os.X_OK):
            return None
        answer = self._processes.run(
            [path, "-E", "-s", "-c", _DESCRIBE], env=tool_variables(), cwd=self._cache.scratches, timeout=60
        )
        try:
            version, build, abi, markers, system, is_wide = json.loads(answer.stdout)
        except ValueError:
            return None
        python = Interpreter(
            path,
            version,
            build,
            abi,
            _platforms(system, markers["platform_machine"], is_wide=is_wide),
            tuple(markers.items()),
        )
        self._cache.remember(key, python)
        return python


def _platforms(system: str, machine: str, *, is_wide: bool) -> tuple[str, ...]:
    """They need not be ours: an old Python on an Arm Mac is an Intel one, and on Windows may be 32-bit."""
    from packaging import tags

    if system.startswith("macosx"):
        return tuple(tags.mac_platforms(arch=machine))
    if system.startswith("win"):
        return (system.replace("-", "_"),)
    return tuple(tag if is_wide else tag.replace("x86_64", "i686") for tag in tags.platform_tags())


def _is_usual(python: Interpreter, prefix: tuple[int, ...]) -> bool:
    is_cpython = python.markers["implementation_name"] == "cpython" and not python.abi.endswith("t")
    return is_cpython and python.series >= (2, 7) and python.series[: len(prefix)] == prefix


def _may_be(path: str, prefix: tuple[int, ...]) -> bool:
    named = _SERIES_IN_PATH.search(os.path.realpath(path))
    return not named or Version(named[1] or named[2]).release[: len(prefix)] == prefix


def _local_paths() -> Iterator[str]:
    """uv trips over inactive pyenv shims and does not know conda's folders, so look there ourselves."""
    home, variables = Path.home(), os.environ
    data = Path(variables.get("XDG_DATA_HOME") or variables.get("APPDATA") or home / ".local/share")
    condas = [home / name for name in (".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba")]
    condas += [Path(variables[name]) for name in ("MAMBA_ROOT_PREFIX", "CONDA_PREFIX") if name in variables]
    condas += [Path(variables["CONDA_EXE"]).parent.parent] if "CONDA_EXE" in variables else []
    collections = [
        Path(variables.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(variables.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
        *(conda / "envs" for conda in condas),
    ]
    prefixes = [Path(sys.base_prefix), *condas]
    for folder in collections:
        with contextlib.suppress(OSError):
            prefixes += sorted(folder.iterdir())
    with contextlib.suppress(OSError):
        prefixes += map(Path, (home / ".conda/environments.txt").read_text().splitlines())

    paths = [os.path.realpath(sys.executable), *(str(prefix / _EXECUTABLE) for prefix in prefixes)]
    for entry in os.get_exec_path():
        if os.path.basename(entry) != "shims":
            with contextlib.suppress(OSError):
                names = [name for name in os.listdir(entry) if re.fullmatch(r"python\d\.\d+(\.exe)?", name)]
                paths += [os.path.join(entry, name) for name in sorted(names)]
    yield from dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path))
