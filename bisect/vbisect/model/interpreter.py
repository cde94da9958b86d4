"""An interpreter is a Python that cells can run on."""

import functools
from datetime import UTC, datetime

import msgspec
from packaging.version import Version

from vbisect.model.python_request import PythonKind, PythonRequest

# The day on which each series of Python came out.
_FIRST_RELEASES = {
    (2, 7): "2010-07-03",
    (3, 4): "2014-03-16",
    (3, 5): "2015-09-13",
    (3, 6): "2016-12-23",
    (3, 7): "2018-06-27",
    (3, 8): "2019-10-14",
    (3, 9): "2020-10-05",
    (3, 10): "2021-10-04",
    (3, 11): "2022-10-24",
    (3, 12): "2023-10-02",
    (3, 13): "2024-10-07",
    (3, 14): "2025-10-07",
}


class Interpreter(msgspec.Struct, frozen=True, dict=True):
    """This is an installed Python, as it describes itself."""

    path: str  # the executable
    version: str  # such as "3.13.1"
    build: str  # sys.version: two builds of one version may differ
    abi: str  # its ABI tag, such as "cp313"
    platforms: tuple[str, ...]  # the platform tags of the wheels that it can install, best first
    marker_values: tuple[tuple[str, str], ...]  # the name and value of each marker variable, such as `sys_platform`

    @functools.cached_property
    def series(self) -> tuple[int, int]:
        """Return its major and minor version, such as `(3, 13)`."""
        version = Version(self.version)
        return version.major, version.minor

    @property
    def has_installer(self) -> bool:
        """Return whether uv, or a pip that virtualenv brings, runs on it. None does from 3.0 to 3.4."""
        return not (3, 0) <= self.series <= (3, 4)

    @property
    def kind(self) -> PythonKind:
        """Return which of the three kinds it is, as its ABI tag tells."""
        if self.abi.startswith("pypy"):
            return "pypy"
        if "t" in self.abi:
            return "freethreaded"
        return "cpython"

    @property
    def short_version(self) -> str:
        """Return its series as `--python` takes it: `3.13`, `3.13t` or `pypy3.10`."""
        return PythonRequest(self.kind, self.version).without_patch().label

    @property
    def full_version(self) -> str:
        """Return its release as reports name it: `3.13.1`, `3.13.1t` or `pypy3.10.14`."""
        return PythonRequest(self.kind, self.version).label

    @property
    def release_key(self) -> tuple[str, str]:
        """Return what two installations of one release share. PyPy has several releases for one Python version."""
        return self.full_version, self.markers.get("implementation_version", "")

    @property
    def markers(self) -> dict[str, str]:
        """Return the value of each variable that an environment marker can name."""
        return dict(self.marker_values)

    @property
    def platform(self) -> str:
        """Return its system and processor as reports name them, such as `Linux x86_64`."""
        system = self.markers["platform_system"]
        if system == "Darwin":
            system = "macOS"
        return f"{system} {self.markers['platform_machine']}"

    @property
    def identity(self) -> tuple[str, ...]:
        """Return what a result depends on. The path is left out, so that machines can share results."""
        return self.build, self.abi, *self.platforms[:1]

    @property
    def released(self) -> datetime:
        """Return the day on which its series came out. Since 3.9 that is every October."""
        day = _FIRST_RELEASES.get(self.series, f"{2011 + self.series[1]}-10-01")
        return datetime.fromisoformat(day).replace(tzinfo=UTC)

    @functools.cached_property
    def tag_ranks(self) -> dict[str, int]:
        """Return a rank for each wheel tag that it can install. The lowest rank is the best."""
        from packaging import tags

        major, minor = self.series
        if self.kind == "pypy":
            supported = list(tags.generic_tags(f"pp{major}{minor}", [self.abi], self.platforms))
            supported += tags.compatible_tags(self.series, "pp3", self.platforms)
        else:
            supported = list(tags.cpython_tags(self.series, [self.abi], self.platforms))
            supported += tags.compatible_tags(self.series, f"cp{major}{minor}", self.platforms)
        return {str(tag): rank for rank, tag in enumerate(supported)}
