"""An index's project page, in JSON (PEP 691) or HTML (PEP 503), as releases.

pypi-simple reads these too, but takes half a second to import, and keeps a URL's password in its errors.
"""

import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import msgspec
from packaging.version import InvalidVersion, Version

from vbisect.model.release import File, Release


class _Entry(msgspec.Struct, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    upload_time: str | None = None
    yanked: bool | str | None = False
    core_metadata: bool | dict[str, str] | None = False


class _Page(msgspec.Struct):
    files: list[_Entry]


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


def files_in_json(content: bytes, base: str) -> list[File]:
    files = []
    for entry in msgspec.json.decode(content, type=_Page).files:
        url, digest = urljoin(base, entry.url), entry.hashes.get("sha256") or entry.url
        facts = _moment(entry.upload_time), entry.requires_python or "", bool(entry.yanked), bool(entry.core_metadata)
        files.append(File(entry.filename, url, digest, *facts))
    return files


def files_in_html(text: str, base: str) -> list[File]:
    anchors = _Anchors()
    anchors.feed(text)
    files = []
    for anchor in anchors.found:
        url, fragment = urldefrag(urljoin(base, anchor.get("href") or ""))
        name, digest = unquote(urlsplit(url).path.rpartition("/")[2]), fragment.removeprefix("sha256=") or url
        uploaded, pythons = _moment(anchor.get("data-upload-time")), anchor.get("data-requires-python") or ""
        has_metadata = anchor.get("data-core-metadata", "false") != "false"
        files.append(File(name, url, digest, uploaded, pythons, "data-yanked" in anchor, has_metadata))
    return files


def releases_of(name: str, files: Iterable[File]) -> list[Release]:
    """The files that are this package's wheels and sources, by version, oldest first."""
    stem = "[-_.]+".join(map(re.escape, name.split("-")))
    pattern = re.compile(rf"{stem}-(?:([^-]+)(?:-\d[^-]*)?(?:-[^-]+){{3}}\.whl|(.+?)\.(?:tar\.gz|zip))", re.IGNORECASE)
    by_label: dict[str, list[File]] = {}
    for file in files:
        if "/" not in file.name and (match := pattern.fullmatch(file.name)):
            by_label.setdefault(match[1] or match[2], []).append(file)
    by_version: dict[Version, list[File]] = {}
    for label, group in by_label.items():
        with contextlib.suppress(InvalidVersion):
            by_version.setdefault(Version(label), []).extend(group)
    return [Release(name, str(version), tuple(by_version[version])) for version in sorted(by_version)]


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
