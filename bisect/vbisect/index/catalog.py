"""Releases and their metadata, fetched once and cached."""

from __future__ import annotations

import hashlib
import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from packaging.version import Version

from vbisect.errors import MachineError
from vbisect.index.config import Indexes, local_path, local_stamp
from vbisect.model.fingerprint import fingerprint
from vbisect.model.release import Declared, File, Release
from vbisect.redaction import without_login
from vbisect.system.cache import Cache, write_atomically

if TYPE_CHECKING:
    from vbisect.index.web import Web

LISTING_SECONDS = 600
_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_LOOKS_LIKE_AN_INDEX = re.compile(r"links for|pypi:repository-version", re.IGNORECASE)


class Catalog:
    def __init__(self, indexes: Indexes, cache: Cache) -> None:
        self.indexes, self._cache = indexes, cache
        self.key = indexes.key
        self._listings: dict[str, list[Release]] = {}
        self._declared: dict[str, Declared] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._connection: Web | None = None

    def releases(self, name: str) -> list[Release]:
        """Oldest first. Empty only if the indexes plainly say that there are none."""
        with self._locks[name]:
            if name not in self._listings:
                key = "releases-" + fingerprint(self.key, name)
                age = float("inf") if self.indexes.offline else 0 if self.indexes.refresh else LISTING_SECONDS
                if not self.indexes.offline and self._cache.recall(key, tuple[()]) == ():
                    age = 0  # a 404 may pass
                self._listings[name] = self._cache.known(key, list[Release], lambda: self._list(name), age)
            return self._listings[name]

    @property
    def absent(self) -> set[str]:
        """The packages that were asked for in vain."""
        return {name for name, releases in list(self._listings.items()) if not releases}

    def release(self, name: str, version: str) -> Release | None:
        wanted, releases = Version(version), self.releases(name)
        same = next((release for release in releases if release.version == wanted), None)
        return same or next((r for r in reversed(releases) if Version(r.version.public) == wanted), None)

    def declared(self, wheel: File) -> Declared:
        key = "metadata-" + fingerprint(wheel.name, wheel.digest)
        with self._locks[key]:
            if key not in self._declared:
                self._declared[key] = self._cache.known(key, Declared, lambda: self._read_metadata(wheel))
            return self._declared[key]

    def download(self, file: File) -> Path:
        if local := local_path(file.url):
            return local
        path = self._cache.downloads / fingerprint(file.digest) / file.name
        if not path.exists():
            content = self._web.get(file.url).content
            if file.is_hashed and hashlib.sha256(content).hexdigest() != file.digest:
                raise MachineError(f"{file.name} arrived damaged: its hash is not the index's", "try again")
            write_atomically(path, content)
        return path

    @property
    def _web(self) -> Web:
        with self._locks[""]:
            if self._connection is None:
                from vbisect.index.web import Web

                self._connection = Web(self.indexes)
            return self._connection

    def _list(self, name: str) -> list[Release]:
        from vbisect.index.pages import releases_of

        files = [file for link in self.indexes.find_links for file in self._page(link) or ()]
        for index in self.indexes.urls:
            if (page := self._page(f"{index}/{name}/")) is not None:
                return releases_of(name, files + page)
        return releases_of(name, files)

    def _page(self, url: str) -> list[File] | None:
        from vbisect.index.pages import files_in_html, files_in_json

        if local := local_path(url):
            page = local / "index.html" if local.is_dir() else local
            if page.is_file():
                return files_in_html(page.read_text(errors="replace"), page.as_uri())
            paths = sorted(local.iterdir()) if local.is_dir() else []
            return [File(path.name, path.as_uri(), local_stamp(path)) for path in paths] or None

        reply = self._web.get(url, {"Accept": _ACCEPT}, allow=(404,))
        if not reply.ok:
            return None
        base = without_login(reply.url)
        try:
            if "json" in reply.headers.get("Content-Type", ""):
                return files_in_json(reply.content, base)
            text = reply.content.decode(errors="replace")
            files = files_in_html(text, base)
            if _LOOKS_LIKE_AN_INDEX.search(text) or any(f.name.endswith((".whl", ".gz", ".zip")) for f in files):
                return files
        except (msgspec.DecodeError, ValueError):
            pass
        raise MachineError(
            f"{without_login(url)} sent something other than a list of releases",
            "it may be a sign-in page: log in to the network, or check the index's URL",
        )

    def _read_metadata(self, wheel: File) -> Declared:
        import zipfile

        from vbisect.index.metadata import read_metadata, read_wheel

        if wheel.has_metadata and not local_path(wheel.url):
            reply = self._web.get(wheel.url + ".metadata", allow=(404,))
            if reply.ok and b"metadata-version" in reply.content[:2000].lower():
                return read_metadata(reply.content)
        try:
            return read_wheel(local_path(wheel.url) or self._web.open(wheel.url))
        except zipfile.BadZipFile as error:
            hint = "try again; if the file itself is broken, leave its release out of the matrix"
            raise MachineError(f"{wheel.name} cannot be read: {error}", hint) from error
