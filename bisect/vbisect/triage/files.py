"""The files of a triage: a matrix and a repro, in a folder where nothing of the user's is overwritten."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from vbisect.errors import InputError
from vbisect.formats.draft_mark import MATRIX, REPRO, marked
from vbisect.system.cache import Cache, write_atomically
from vbisect.triage.reading.symptom import Draft


class Folder:
    """The folder for a triage's files. It replaces only those that an earlier triage wrote, and nobody changed."""

    def __init__(self, chosen: Path | None, subject: str, cache: Cache) -> None:
        self._cache = cache
        self.path = chosen or _unused_path(subject)
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError(f"`{self.path}` is not a folder", "name a folder, new or not", "--into")
        for path in [self.path / MATRIX, self.path / REPRO, *self.path.glob("draft-*.py")]:
            self._require_replaceable(path)

    def write(self, matrix: str, drafts: Sequence[Draft]) -> None:
        """Write the matrix and the drafts, of which the first is the repro, and remove the drafts of earlier calls."""
        files = _contents_by_name(matrix, drafts)
        stale = [path for path in self.path.glob("draft-*.py") if path.name not in files]
        for name, content in files.items():
            self._require_replaceable(self.path / name, content)
        for path in stale:
            self._require_replaceable(path)
        for path in stale:
            path.unlink()
        for name, content in files.items():
            self._cache.remember(_cache_key(content), True)
            write_atomically(self.path / name, content)

    def _require_replaceable(self, path: Path, new_content: bytes | None = None) -> None:
        """Raise an InputError if writing or removing that file could lose something of the user's."""
        if not os.path.lexists(path):
            return
        if path.is_file() and not path.is_symlink():
            content = path.read_bytes()
            if content == new_content or self._cache.recall(_cache_key(content), bool):
                return
        raise InputError(f"`{path}` is there already, and is left as it is", "name another folder with --into")


def _unused_path(subject: str) -> Path:
    """Return the first of `triage-lib`, `triage-lib-2` and so on that does not exist."""
    stem = "triage"
    if subject:
        stem += f"-{subject}"
    path = Path(stem)
    number = 1
    while os.path.lexists(path):
        number += 1
        path = Path(f"{stem}-{number}")
    return path


def _contents_by_name(matrix: str, drafts: Sequence[Draft]) -> dict[str, bytes]:
    """Return the content of each file: the drafts, the matrix, and the source releases that the drafts build."""
    files = {}
    for number, draft in enumerate(drafts, start=1):
        if number == 1:
            files[REPRO] = _content_of(draft)
        else:
            files[f"draft-{number}.py"] = _content_of(draft)
    files[MATRIX] = matrix.encode()
    for draft in drafts:
        for path in map(Path, filter(None, [draft.archive, *draft.attachments])):
            files[path.name] = path.read_bytes()
    return files


def _content_of(draft: Draft) -> bytes:
    """Return the draft as its file has it."""
    if draft.archive:
        return marked(draft.script, Path(draft.archive))
    return marked(draft.script)


def _cache_key(content: bytes) -> str:
    """Return the key under which the cache remembers that a triage wrote this content."""
    return f"drafted-{hashlib.sha256(content).hexdigest()[:24]}"


def isolated_folder(draft: Draft, work_dir: Path) -> Path:
    """Return a folder with that draft alone, made if need be, so that the draft sees none of the user's files."""
    folder = work_dir / hashlib.sha256(draft.script.encode()).hexdigest()[:12]
    if not folder.exists():
        folder.mkdir()
        (folder / REPRO).write_bytes(draft.script.encode())
        for path in filter(None, [draft.archive, *draft.attachments]):
            shutil.copy(path, folder)
    return folder
