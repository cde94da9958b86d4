"""A release on an index has files, of which a given Python may be able to install one."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from vbisect.model.archives import STANDARD
from vbisect.model.interpreter import Interpreter

# The Python tag of a wheel, as a major and perhaps a minor version: `cp39`, `py3`.
_PYTHON_TAG = re.compile(r"(?:cp|py)(\d)(\d*)")
# A bound with a wildcard, such as `>=3.6.*`, which old releases have although it is not valid.
_WILDCARD_BOUND = re.compile(r"([<>]=?\s*[\d.]*\d)\.?\*")


class File(msgspec.Struct, frozen=True, array_like=True):
    """This is one wheel or source archive, as an index lists it."""

    name: str  # the file's name
    url: str
    digest: str  # a text that changes with the content, such as its hash
    uploaded: datetime | None = None
    requires_python: str = ""  # the range of Pythons that it declares
    yanked: bool = False
    has_metadata: bool = False  # whether its metadata is served beside it, as in PEP 658
    size: int = 0  # bytes, or 0 if that is not known

    @property
    def is_wheel(self) -> bool:
        """Return whether it is a wheel rather than a source archive."""
        return self.name.endswith(".whl")

    @property
    def is_hashed(self) -> bool:
        """Return whether its digest is a SHA-256, which a download can be checked against."""
        return bool(re.fullmatch("[0-9a-f]{64}", self.digest))

    @property
    def tags(self) -> tuple[str, ...]:
        """Return each tag that a wheel's name stands for, such as `py3-none-any`. A source archive has none."""
        if not self.is_wheel:
            return ()
        parts = self.name.removesuffix(".whl").split("-")
        return _expand_tags(*parts[-3:])

    @property
    def build_tag(self) -> tuple[int, str]:
        """Return a wheel's build number and what follows it. A wheel with none ranks below all that have one."""
        parts = self.name.split("-")
        match = re.fullmatch(r"(\d+)(.*)", parts[-4])
        # In a name with no build tag, that part is the version.
        if match is None or len(parts) < 6:
            return -1, ""
        return int(match[1]), match[2]

    def is_too_new(self, python_version: str) -> bool:
        """Return whether it requires a newer Python than this one."""
        lower_bounds = re.findall(r">[^,]+", self.requires_python)
        return not allows_python(",".join(lower_bounds), python_version)


class BuildPolicy(msgspec.Struct, frozen=True):
    """A policy says which releases may be built from source."""

    allowed: bool = True  # whether anything is built at all
    also: tuple[str, ...] = ()  # packages that are built even where they have wheels for other Pythons
    like_installers: bool = False  # whether any release with no wheel for this Python is built, as by pip and uv

    @property
    def cautious(self) -> "BuildPolicy":
        """Return the policy under which wheels for other Pythons alone mean that a release does not fit."""
        return msgspec.structs.replace(self, like_installers=False)


class Fit(NamedTuple):
    """A fit is the file that a Python would install, or the reason why there is none."""

    file: File | None
    reason: str = ""


class Release(msgspec.Struct, frozen=True, dict=True):
    """A release is one version of a package, with all its files."""

    name: str  # the package's name
    label: str  # the version, as the index spells it
    files: tuple[File, ...]
    guessed_day: datetime | None = None  # when it probably came out, if the index gives no upload time

    @functools.cached_property
    def version(self) -> Version:
        """Return its label as a version that can be compared."""
        return Version(self.label)

    @functools.cached_property
    def uploaded(self) -> datetime | None:
        """Return when its first file was uploaded, if that is known. Wheels may arrive years late."""
        return min((file.uploaded for file in self.files if file.uploaded), default=None)

    @property
    def day(self) -> datetime | None:
        """Return the moment that places it in an era: when it was uploaded, or else a guess at that."""
        return self.uploaded or self.guessed_day

    @property
    def yanked(self) -> bool:
        """Return whether all its files are yanked."""
        return all(file.yanked for file in self.files)

    def supports(self, python: Interpreter) -> bool:
        """Return whether Requires-Python lets uv install it on this Python."""
        return any(allows_python(file.requires_python, python.version) for file in self.files)

    def pip_supports(self, python_version: str) -> bool:
        """Return whether Requires-Python lets pip install it on this Python. Unlike uv, pip heeds a cap."""
        return any(allows_python(file.requires_python, python_version, caps=True) for file in self.files)

    def fit(self, python: Interpreter, policy: BuildPolicy) -> Fit:
        """Return the file that this Python would install, or the reason why there is none."""
        files = [file for file in self.files if allows_python(file.requires_python, python.version)]
        if not files:
            return Fit(None, f"{self} needs Python {self.files[0].requires_python}")
        # One file may be yanked and the others left, as when a broken wheel is replaced.
        current = [file for file in files if not file.yanked]
        fit = self._fit_among(current, python, policy)
        if fit.file or len(current) == len(files):
            return fit
        return self._fit_among(files, python, policy)

    def _fit_among(self, files: list[File], python: Interpreter, policy: BuildPolicy) -> Fit:
        """Return the best wheel among the files, else a source that may be built, else the reason for neither."""
        if wheel := _best_wheel(files, python):
            return Fit(wheel)

        source = _best_source(files)
        other_pythons = self._other_pythons(python)
        # A lone `py2-none-any` wheel is a common slip in pure packages that run on Python 3 as well.
        is_slip = all(tag.startswith("py2") and tag.endswith("-any") for tag in self._wheel_tags())
        is_wanted = policy.like_installers or self.name in policy.also
        if source and policy.allowed and (not other_pythons or is_slip or is_wanted):
            return Fit(source)
        if other_pythons:
            return Fit(None, f"{self} has no wheel for Python {python.short_version}, only for {other_pythons}")
        if source:
            return Fit(None, f"{self} has no wheel for {python.platform}, and building is turned off")
        return Fit(None, f"{self} has no wheel for {python.platform}, and no source")

    def _wheel_tags(self) -> Iterator[str]:
        """Yield the tags of all its wheels."""
        for file in self.files:
            yield from file.tags

    def _other_pythons(self, python: Interpreter) -> str:
        """Return the Pythons that it has wheels for on this platform, such as `3.8, 3.9`, or "" if none count."""
        # A plain `linux` wheel is somebody's own build, and says nothing of the others.
        platforms = {platform for platform in python.platforms if not platform.startswith("linux_")}
        platforms.add("any")
        all_series = set()
        for tag in self._wheel_tags():
            parts = tag.split("-")  # the Python, the ABI and the platform
            if parts[2] not in platforms:
                continue
            if match := _PYTHON_TAG.fullmatch(parts[0]):
                all_series.add(tuple(int(number) for number in match.groups() if number))
        if python.kind != "cpython" and python.series in all_series:
            return ""  # it was made for this version of Python, and few publish wheels for the other kinds
        return ", ".join(_series_label(series) for series in sorted(all_series))

    def __str__(self) -> str:
        return f"{self.name} {self.label}"


def _best_wheel(files: list[File], python: Interpreter) -> File | None:
    """Return the wheel with the best tag and then the highest build tag, or None if the Python can install none."""
    ranks = python.tag_ranks
    wheels_by_rank: dict[int, list[File]] = {}
    for file in files:
        for tag in file.tags:
            if tag in ranks:
                wheels_by_rank.setdefault(ranks[tag], []).append(file)
    if not wheels_by_rank:
        return None
    best_rank = min(wheels_by_rank)
    return max(wheels_by_rank[best_rank], key=lambda file: file.build_tag)


def _best_source(files: list[File]) -> File | None:
    """Return the first source archive in a standard format, else the first in any, else None."""
    sources = [file for file in files if not file.is_wheel]
    for source in sources:
        if source.name.endswith(STANDARD):
            return source
    if sources:
        return sources[0]
    return None


def _series_label(series: tuple[int, ...]) -> str:
    """Return `3.9` for a major and a minor version, and `3.x` for a major one alone."""
    if len(series) == 1:
        return f"{series[0]}.x"
    return f"{series[0]}.{series[1]}"


def offered(releases: Iterable[Release]) -> list[Release]:
    """Return those of the releases that an index still offers: all but the yanked."""
    return [release for release in releases if not release.yanked]


def newest_of(releases: Iterable[Release]) -> Release:
    """Return the release that a plain install aims at: the newest, with prereleases and yanked ones as last resorts."""
    return max(releases, key=lambda release: (not release.version.is_prerelease, not release.yanked, release.version))


class Declared(msgspec.Struct, frozen=True):
    """This is what a release's metadata says."""

    requires: tuple[str, ...] = ()  # its requirements, with their markers
    extras: tuple[str, ...] = ()  # the extras that it provides
    links: dict[str, str] = {}  # its project URLs, by their labels
    requires_python: str = ""
    legacy: bool = False  # whether `requires` had to be mended, because uv refuses the original
    defect: str = ""  # why no installer will ever take the wheel


@functools.cache
def _expand_tags(*parts: str) -> tuple[str, ...]:
    """Return every tag that the last parts of a wheel's name stand for: `py2.py3`, `none` and `any` make two."""
    alternatives = [part.lower().split(".") for part in parts]
    return tuple("-".join(tag) for tag in itertools.product(*alternatives))


@functools.cache
def python_specifiers(requires_python: str) -> SpecifierSet:
    """Return a Requires-Python with `>=3.5.*` read as `>=3.5`. One that still cannot be read is empty."""
    try:
        return SpecifierSet(_WILDCARD_BOUND.sub(r"\1", requires_python))
    except InvalidSpecifier:
        return SpecifierSet()


@functools.cache
def allows_python(requires_python: str, version: str, *, caps: bool = False) -> bool:
    """Return whether a Requires-Python admits a version of Python. One that cannot be read admits all.

    Like uv, this ignores caps on Python 3 unless `caps` is set: most are guesses about the future.
    """
    for specifier in python_specifiers(requires_python):
        caps_python_3 = specifier.operator.startswith("<") and specifier.version not in ("3", "3.0")
        if caps_python_3 and not caps:
            continue
        if not specifier.contains(version, prereleases=True):
            return False
    return True


def day_of_release(releases: Iterable[Release], label: str | None) -> str:
    """Return the day on which the release of this label was uploaded, or "" if the index does not say."""
    for release in releases:
        if release.label == label and release.uploaded:
            return f"{release.uploaded:%Y-%m-%d}"
    return ""
