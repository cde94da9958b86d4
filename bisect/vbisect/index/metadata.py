"""A distribution's METADATA file, including the forms that predate today's standards."""

import re
import zipfile
from email.parser import HeaderParser
from pathlib import Path
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement

from vbisect.model.release import Declared

_CLAUSE = re.compile(r"(===?|!=|~=|[<>]=?)\s*['\"]?v?(\d+(?:\.\d+)*)(\.\*)?")


def read_wheel(wheel: Path | IO[bytes]) -> Declared:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if not names:
            raise zipfile.BadZipFile("it has no METADATA")
        return read_metadata(archive.read(names[0]))


def read_metadata(content: bytes) -> Declared:
    headers = HeaderParser().parsestr(content.decode(errors="replace"))
    written = [" ".join(str(text).split()) for text in headers.get_all("Requires-Dist", [])]
    requires = [mended for text in written if (mended := _mend(text))]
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


def _mend(text: str) -> str | None:
    """Keep the numeric part of each bound: `pytz (>=2011k)` becomes `pytz>=2011`."""
    head, semicolon, marker = text.partition(";")
    name = re.match(r"[\w.-]*\s*(\[[^\]]*\])?", head)
    assert name
    clauses = [
        operator + version + (star if operator in ("==", "!=") else "")
        for operator, version, star in _CLAUSE.findall(head[name.end() :])
    ]
    for candidate in (text, name[0].strip() + ",".join(clauses) + semicolon + marker):
        try:
            Requirement(candidate)
        except InvalidRequirement:
            continue
        return candidate
    return None


def write_metadata(name: str, version: str, declared: Declared) -> bytes:
    """As much as a resolver reads."""
    fields = [("Metadata-Version", "2.1"), ("Name", name), ("Version", version)]
    fields += [("Requires-Dist", text) for text in declared.requires] + [
        ("Provides-Extra", text) for text in declared.extras
    ]
    fields += [("Requires-Python", " ".join(declared.requires_python.split()))]
    return "".join(f"{key}: {value}\n" for key, value in fields if value).encode()
