"""Finding Pythons: beside vbisect, in pyenv and conda, on PATH, and through uv."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from vbisect.errors import InputError
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.python_request import PythonRequest
from vbisect.system.cache import READY, Cache
from vbisect.system.processes import Processes
from vbisect.system.threads import cores, parallel
from vbisect.system.uv import Uv
from vbisect.system.variables import tool_variables

# A script for any Python from 2.7 on, which prints what `Interpreters._describe` reads.
_DESCRIBE = """
import json, os, platform, sys, sysconfig
version = platform.python_version().rstrip("+")
flags = getattr(sys, "abiflags", "m" if sys.version_info < (3, 8) else "")
if sys.version_info[0] == 2 and sys.maxunicode > 0xFFFF:
    flags += "u"
if sysconfig.get_config_var("Py_GIL_DISABLED") and "t" not in flags:  # Windows has no sys.abiflags
    flags = "t" + flags
abi, own_version = "cp%d%d%s" % (sys.version_info[0], sys.version_info[1], flags), version
if hasattr(sys, "pypy_version_info"):
    own = sys.pypy_version_info
    suffix = sysconfig.get_config_var("EXT_SUFFIX") or ".pypy"  # as in .pypy310-pp73-darwin.so
    abi = "_".join(suffix.split(".")[1].split("-")[:2])
    own_version = "%d.%d.%d" % own[:3]
    if own[3] != "final":
        own_version += own[3][0] + str(own[4])
print(json.dumps([version, sys.version, abi, {
    "implementation_name": platform.python_implementation().lower(), "implementation_version": own_version,
    "os_name": os.name, "platform_machine": platform.machine(), "platform_system": platform.system(),
    "platform_python_implementation": platform.python_implementation(), "sys_platform": sys.platform,
    "python_full_version": version, "python_version": "%d.%d" % sys.version_info[:2]},
    sysconfig.get_platform(), sys.maxsize > 2 ** 32]))
"""
# As in `bin/python3.12`, `versions/3.12.1/bin/python` and `cpython-3.12.1-linux/bin/python`.
_SERIES_IN_PATH = re.compile(r"(?:python|pypy)(\d\.\d+)(?:\.exe)?$|(?:versions[/\\]|cpython-)(\d\.\d+)")
# As in `python3.12`, `python3.13t.exe`, `pypy` and `pypy3.10`.
_PROGRAM_NAME = re.compile(r"(python\d\.\d+t?|pypy(\d(\.\d+)?)?)(\.exe)?")
_OLDEST_PYPY = (3, 8)  # older ones lay out their environments in another way
_OLDEST_DOWNLOAD = Version("3.8")  # of uv's
# Within an installation's folder.
_EXECUTABLE = "python.exe" if sys.platform == "win32" else "bin/python"


class Interpreters:
    """Finds the Python for a version or a path, and downloads one if it must."""

    def __init__(
        self, processes: Processes, cache: Cache, *, offline: bool, fetch: Callable[[str], None] = lambda _: None
    ) -> None:
        """`fetch` puts a series into the cache, where uv cannot download it."""
        self._fetch = fetch
        self._processes = processes
        self._cache = cache
        self._offline = offline
        self._uv = Uv(processes, cache)

    def find(self, wanted: str) -> Interpreter | None:
        """Return the Python at a path, or the nearest patch release of a version's series and kind, or None."""
        request = PythonRequest.parse(wanted)
        if request is None:
            return self._at_path(wanted)
        series = request.without_patch()
        # Each is a generator, which does its work only if those before it have nothing.
        sources = (_local_paths(), self._fetched(series.label), self._uv_paths(), self._download(series))
        for paths in sources:
            likely_paths = (path for path in paths if _may_be_of_series(path, series.release))
            pythons = [python for python in self._describe_all(likely_paths) if _is_of_series(python, series)]
            if pythons:
                return _nearest(pythons, request)
        return None

    def _at_path(self, path: str) -> Interpreter | None:
        """Return the Python at a path, or None if there is none. One that cells cannot run on is an error."""
        python = self._describe(path)
        if python and not _is_supported(python):
            name = python.markers["platform_python_implementation"]
            raise InputError(
                f"{path} is {name} {python.version}, which cells cannot run on",
                "choose CPython from 2.7 on, or PyPy from 3.8 on",
            )
        return python

    def installed(self) -> list[Interpreter]:
        """Return the newest of each series, oldest series first. PyPy and free-threaded builds must be asked for."""
        newest: dict[tuple[int, ...], Interpreter] = {}
        for python in self._describe_all([*_local_paths(), *self._fetched()]):
            if python.kind != "cpython" or not _is_supported(python):
                continue
            if python.series not in newest or Version(python.version) > Version(newest[python.series].version):
                newest[python.series] = python
        return [newest[series] for series in sorted(newest)]

    def _uv_paths(self) -> Iterator[str]:
        """Yield the path of each installed Python that uv knows of."""
        listing = self._uv("python", "list", "--only-installed", "--output-format=json")
        if listing.status == 0:
            for entry in json.loads(listing.stdout):
                yield entry["path"]

    def _download(self, series: PythonRequest) -> Iterator[str]:
        """Download the series if that is allowed, through uv or else `fetch`, and yield the paths where it may be."""
        if self._offline or os.environ.get("UV_PYTHON_DOWNLOADS") in ("never", "manual"):
            return
        if series.version == "3" or Version(series.version) >= _OLDEST_DOWNLOAD:
            install = self._uv("python", "install", "--no-bin", "--no-registry", series.label, timeout=600)
            if install.status == 0:
                yield from self._uv_paths()
                return
        if "." in series.version and series.kind != "pypy":
            self._fetch(series.label)
            yield from self._fetched(series.label)

    def _fetched(self, wanted: str = "") -> Iterator[str]:
        """Yield the path of each Python in the cache, and mark the wanted series as used."""
        for marker in sorted(self._cache.pythons.glob(f"*/{READY}")):
            if marker.parent.name == wanted:
                os.utime(marker.parent)  # as used, for eviction
            yield str(marker.parent / _EXECUTABLE)

    def _describe_all(self, paths: Iterable[str]) -> list[Interpreter]:
        """Return the Python at each of the paths that has one."""
        return [python for python in parallel(self._describe, paths, cores()) if python]

    def _describe(self, path: str) -> Interpreter | None:
        """Return what the program at a path says of itself, or None if it is no Python. The answer is cached."""
        try:
            path = os.path.realpath(path)
            status = os.stat(path)
            key = "interpreter-2-" + fingerprint(path, status.st_size, status.st_mtime_ns)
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
            version, build, abi, markers, system, is_64_bit = json.loads(answer.stdout)
        except ValueError:
            return None
        platforms = _platforms(system, markers["platform_machine"], is_64_bit=is_64_bit)
        python = Interpreter(path, version, build, abi, platforms, tuple(markers.items()))
        self._cache.remember(key, python)
        return python


def _platforms(system: str, machine: str, *, is_64_bit: bool) -> tuple[str, ...]:
    """Return the platform tags of the wheels that a Python can use.

    They need not be ours: an old Python on an Arm Mac is an Intel one, and on Windows may be 32-bit.
    """
    from packaging import tags

    if system.startswith("macosx"):
        return tuple(tags.mac_platforms(arch=machine))
    if system.startswith("win"):
        return (system.replace("-", "_"),)
    if is_64_bit:
        return tuple(tags.platform_tags())
    return tuple(tag.replace("x86_64", "i686") for tag in tags.platform_tags())


def _is_supported(python: Interpreter) -> bool:
    """Return whether cells can run on this Python."""
    if python.kind == "pypy":
        return python.series >= _OLDEST_PYPY
    return python.markers["implementation_name"] == "cpython" and python.series >= (2, 7)


def _is_of_series(python: Interpreter, series: PythonRequest) -> bool:
    """Return whether a Python is supported, and of the kind and the series that were asked for."""
    prefix = series.release
    return _is_supported(python) and python.kind == series.kind and python.series[: len(prefix)] == prefix


def _nearest(pythons: list[Interpreter], request: PythonRequest) -> Interpreter:
    """Return the Python nearest to the patch release that was asked for, or the newest if none was."""
    if len(request.release) > 2:
        return min(pythons, key=lambda python: abs(Version(python.version).micro - request.release[2]))
    return max(pythons, key=lambda python: (Version(python.version), Version(python.markers["implementation_version"])))


def _may_be_of_series(path: str, series: tuple[int, ...]) -> bool:
    """Return whether a path names this series or none, so that it is worth starting its Python to ask."""
    match = _SERIES_IN_PATH.search(os.path.realpath(path))
    if not match:
        return True
    named = Version(match[1] or match[2])
    return named.release[: len(series)] == series


def _local_paths() -> Iterator[str]:
    """Yield the real path of each Python in the usual places, once, with our own first.

    uv trips over inactive pyenv shims and does not know conda's folders, so we look there ourselves.
    """
    paths = [os.path.realpath(sys.executable)]
    paths += [str(prefix / _EXECUTABLE) for prefix in _installation_prefixes()]
    paths += _programs_on_path()
    real_paths = [os.path.realpath(path) for path in paths if os.path.exists(path)]
    yield from dict.fromkeys(real_paths)


def _installation_prefixes() -> list[Path]:
    """Return the folders in which a Python may be installed: our own, and those of conda, pyenv and uv."""
    home = Path.home()
    data = Path(os.environ.get("XDG_DATA_HOME") or os.environ.get("APPDATA") or home / ".local/share")
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv")
    uv_pythons = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    conda_roots = _conda_roots(home)
    conda_environments = [root / "envs" for root in conda_roots]

    prefixes = [Path(sys.base_prefix), *conda_roots]
    for parent in (pyenv_root / "versions", uv_pythons, *conda_environments):
        with contextlib.suppress(OSError):
            prefixes += sorted(parent.iterdir())
    with contextlib.suppress(OSError):
        prefixes += map(Path, (home / ".conda/environments.txt").read_text().splitlines())
    return prefixes


def _conda_roots(home: Path) -> list[Path]:
    """Return the folders in which conda or mamba may be installed."""
    roots = [home / name for name in (".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba")]
    for name in ("MAMBA_ROOT_PREFIX", "CONDA_PREFIX"):
        if name in os.environ:
            roots.append(Path(os.environ[name]))
    if "CONDA_EXE" in os.environ:
        roots.append(Path(os.environ["CONDA_EXE"]).parent.parent)
    return roots


def _programs_on_path() -> list[str]:
    """Return the programs on PATH that are named like a Python, less pyenv's shims."""
    paths = []
    for folder in os.get_exec_path():
        if os.path.basename(folder) == "shims":
            continue
        with contextlib.suppress(OSError):
            names = sorted(filter(_PROGRAM_NAME.fullmatch, os.listdir(folder)))
            paths += [os.path.join(folder, name) for name in names]
    return paths
