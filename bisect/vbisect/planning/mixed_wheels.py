"""The files in which two wheels of one package differ, and wheels that have some of each."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from vbisect.model.environment import Wheel
from vbisect.model.fingerprint import fingerprint

_LARGE = 10 << 20  # bytes, unpacked
# What only describes a wheel. Its entry points do more.
_ABOUT = re.compile(r"[^/]+\.dist-info/(?!entry_points\.txt$)")
_VERSIONED_FOLDER = re.compile(r"^[^/]+(?=\.(dist-info|data)/)")


class MixedWheels:
    """Makes wheels of the bad release with other files, in a folder."""

    def __init__(self, name: str, version: str, good: Path, bad: Path, folder: Path) -> None:
        """`version` is that of the bad release, which every mix says that it is."""
        self._name = name
        self._version = version
        self._good = good
        self._bad = bad
        self._folder = folder
        with zipfile.ZipFile(bad) as wheel:
            entries = [entry for entry in wheel.infolist() if not entry.is_dir()]
        # A large package's own tests are much of it. The unmixed control shows whether the repro misses them.
        self._leaves_out_tests = sum(entry.file_size for entry in entries) > _LARGE
        self._entries = {entry.filename: entry for entry in entries if self._is_kept(entry.filename)}
        self.size = sum(entry.file_size for entry in self._entries.values())
        record = next(path for path in self._entries if re.fullmatch(r"[^/]+\.dist-info/METADATA", path))
        self._stem = record.partition(".dist-info/")[0]

    def differing_files(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """Return the content of the files that are not alike, in the good wheel and in the bad one."""
        with zipfile.ZipFile(self._good) as good, zipfile.ZipFile(self._bad) as bad:
            in_good = {_VERSIONED_FOLDER.sub(self._stem, entry.filename): entry for entry in good.infolist()}
            in_good = {path: entry for path, entry in in_good.items() if not entry.is_dir() and self._is_kept(path)}
            good_files = {}
            bad_files = {}
            for path in in_good.keys() | self._entries.keys():
                old = in_good.get(path)
                new = self._entries.get(path)
                if _ABOUT.match(path) or path.endswith(".pyi") or (old and new and old.CRC == new.CRC):
                    continue
                if old:
                    good_files[path] = good.read(old)
                if new:
                    bad_files[path] = bad.read(new)
        return good_files, bad_files

    def wheel(self, files: Mapping[str, bytes | None]) -> Wheel:
        """Return the bad release's wheel with these files in place of its own. None leaves one out."""
        checksums = [(path, entry.CRC) for path, entry in self._entries.items()]
        digest = fingerprint("mix", checksums, sorted(files.items()))
        path = self._folder / digest / self._bad.name
        if not path.exists():
            path.parent.mkdir()
            self._write(path, files)
        return Wheel(self._name, self._version, str(path), digest, origin="mix")

    def _is_kept(self, path: str) -> bool:
        """Return whether mixes have a file."""
        return not (self._leaves_out_tests and "/tests/" in path)

    def _write(self, path: Path, files: Mapping[str, bytes | None]) -> None:
        """Write one mix, with a RECORD that lists what it has."""
        record_path = f"{self._stem}.dist-info/RECORD"
        record = io.StringIO()
        rows = csv.writer(record, lineterminator="\n")
        with zipfile.ZipFile(self._bad) as bad, zipfile.ZipFile(path, "w") as mix:
            for name in sorted({*self._entries, *files} - {record_path}):
                content = files.get(name)
                if name not in files:
                    content = bad.read(name)
                if content is None:
                    continue
                entry = zipfile.ZipInfo(name)
                if name in self._entries:
                    entry.external_attr = self._entries[name].external_attr
                mix.writestr(entry, content)
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
                rows.writerow([name, f"sha256={digest}", len(content)])
            rows.writerow([record_path, "", ""])
            mix.writestr(record_path, record.getvalue())
