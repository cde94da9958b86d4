"""A distribution's METADATA file, including the forms that predate today's standards."""

import re
import zipfile
import zlib
from email.parser import HeaderParser
from pathlib import Path
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from vbisect.model.release import Declared, python_specifiers

# One bound, as far as it is numeric: the operator, version and ".*" of ">= 2011k", "=='1.0'" or "!=v2.*".
_CLAUSE = re.compile(r"(===?|!=|~=|[<>]=?)\s*['\"]?v?(\d+(?:\.\d+)*)(\.\*)?")


def read_wheel(wheel: Path | IO[bytes]) -> Declared:
    """Return what a wheel's METADATA declares."""
    return read_metadata(metadata_in(wheel))


def metadata_in(wheel: Path | IO[bytes]) -> bytes:
    """Return a wheel's METADATA file. Whatever is wrong with the archive is raised as BadZipFile."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            if not names:
                raise zipfile.BadZipFile("it has no METADATA")
            return archive.read(names[0])
    except (zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise zipfile.BadZipFile(str(error)) from error


def declared_by(wheel_name: str, content: bytes) -> Declared:
    """Return what a wheel's METADATA declares, or a defect if it is not that of the release in the wheel's name."""
    headers = HeaderParser().parsestr(content.decode(errors="replace"))
    name = str(headers.get("Name", "")).strip()
    version = str(headers.get("Version", "")).strip()
    if not name or not version:
        return Declared(defect=f"{wheel_name} has no name or no version in its METADATA")
    if not is_wheel_of(wheel_name, name, version):
        return Declared(defect=f"{wheel_name} is mislabelled: its METADATA says {name} {version}")
    return read_metadata(content)


def is_wheel_of(wheel_name: str, name: str, version: str) -> bool:
    """Return whether a wheel's file name agrees with a release. As in uv, it may add a local version."""
    package, label, *_ = wheel_name.split("-")
    if canonicalize_name(package) != canonicalize_name(name):
        return False
    try:
        labelled = Version(label)
        return Version(version) in (labelled, Version(labelled.public))
    except InvalidVersion:
        return False


def read_metadata(content: bytes) -> Declared:
    """Return what a METADATA file declares. Requirements that are not valid today are repaired, or else left out."""
    headers = HeaderParser().parsestr(content.decode(errors="replace"))
    written = [" ".join(str(text).split()) for text in headers.get_all("Requires-Dist", [])]
    requires = []
    for text in written:
        if valid := _as_valid_requirement(text):
            requires.append(valid)
    links = {"Homepage": str(headers.get("Home-page", ""))}
    for entry in headers.get_all("Project-URL", []):
        label, _, url = str(entry).partition(",")
        links[label.strip()] = url.strip()
    return Declared(
        requires=tuple(requires),
        extras=tuple(map(str, headers.get_all("Provides-Extra", []))),
        links={label: url for label, url in links.items() if re.fullmatch(r"https?://[^\s<>\"]+", url)},
        requires_python=str(headers.get("Requires-Python", "")),
        legacy=requires != written,
    )


def _as_valid_requirement(text: str) -> str | None:
    """Return the requirement if it is valid, else a repaired one, or None if it is beyond repair."""
    if _is_valid(text):
        return text
    repaired = _with_numeric_bounds(text)
    if _is_valid(repaired):
        return repaired
    return None


def _is_valid(text: str) -> bool:
    """Return whether the text is a requirement by today's standard."""
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True


def _with_numeric_bounds(text: str) -> str:
    """Return a requirement with only the numeric part of each bound: `pytz (>=2011k)` becomes `pytz>=2011`."""
    head, semicolon, marker = text.partition(";")
    name_and_extras = re.match(r"[\w.-]*\s*(\[[^\]]*\])?", head)
    assert name_and_extras
    clauses = []
    for operator, version, star in _CLAUSE.findall(head[name_and_extras.end() :]):
        if operator in ("==", "!="):
            clauses.append(operator + version + star)
        else:
            clauses.append(operator + version)
    return name_and_extras[0].strip() + ",".join(clauses) + semicolon + marker


def write_metadata(name: str, version: str, declared: Declared) -> bytes:
    """Return a METADATA file with as much in it as a resolver reads."""
    if declared.defect:
        # With no name in it, a resolver passes over the release, as it would over the wheel itself.
        return b"Metadata-Version: 2.1\n"
    fields = [("Metadata-Version", "2.1"), ("Name", name), ("Version", version)]
    fields += [("Requires-Dist", text) for text in declared.requires]
    fields += [("Provides-Extra", extra) for extra in declared.extras]
    fields.append(("Requires-Python", str(python_specifiers(declared.requires_python))))
    return "".join(f"{key}: {value}\n" for key, value in fields if value).encode()
