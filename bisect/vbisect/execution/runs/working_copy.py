"""A run's copy of the user's folder. It is made once, and put right after each run."""

import contextlib
import filecmp
import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from vbisect.errors import InputError
from vbisect.execution.runs.files import files_at, is_report
from vbisect.execution.runs.snapshot import Room, Snapshot, Stamp
from vbisect.execution.runs.view import TOOL_FILES
from vbisect.model.fingerprint import fingerprint
from vbisect.system.cache import Cache, remove_path, remove_tree, write_atomically

_Copies = dict[str, tuple[Stamp, Stamp]]  # of each original, and of its copy
_WORTH_KEEPING = Room(500, 16 << 20)
_FICLONE = 0x40049409


class WorkingCopy:
    """A copy that mirrors absolute paths below `root`, so that `..` and the folder's name are as they are by hand."""

    def __init__(self, snapshot: Snapshot, home: Path) -> None:
        self.snapshot = snapshot
        self.home = home
        self.root = str(home / "root")
        self.folder = Path(self.inside(snapshot.folder))
        self._links = {path: path for path in snapshot.links}
        for path, target in snapshot.symlinks.items():
            self._links[path] = self._target_inside(target)
        try:
            self._copies = msgspec.msgpack.decode((home / "copies").read_bytes(), type=_Copies)
        except (OSError, msgspec.DecodeError):
            self._copies = {}
        self._strays: list[str] | None = None  # what the last run left, if that was looked for since

    def inside(self, path: str) -> str:
        """Return the run's path for one of the user's."""
        if self.snapshot.is_writable(path):
            return path
        return self._place_of(path)

    def outside(self, path: str) -> str | None:
        """Return the user's path for one of the run's, or None if it is not within the copy."""
        if not (path + os.sep).startswith(self.root + os.sep):
            return None
        return os.path.splitdrive(self.snapshot.folder)[0] + (path.removeprefix(self.root) or os.sep)

    def hide(self, paths: Iterable[str]) -> None:
        """Keep those files and folders of the user's from this run."""
        for path in paths:
            # Any other path leads through a link to a real file.
            if os.path.dirname(path) in self.snapshot.folders:
                remove_path(self._place_of(path))

    def add(self, path: str, content: Path) -> None:
        """Have this run find a copy of the file `content` at a path of the user's, where there is none."""
        place = os.path.realpath(self._place_of(path))
        if self.outside(place):  # or else a link leads to the real folder
            os.makedirs(os.path.dirname(place), exist_ok=True)
            shutil.copy(content, place)

    def source(self, path: str) -> bytes:
        """Return the content that the user gave to one of the run's files, or nothing if it is not theirs."""
        original = self.snapshot.absolute(self.outside(os.path.normpath(path)) or path)
        if original in self.snapshot.files and os.path.isfile(original):
            return Path(original).read_bytes()
        return b""

    def written(self) -> Iterator[tuple[str, str]]:
        """Yield the name, relative to the folder, of each file whose content is new, and where to read it."""
        self._strays = self._find_strays()
        for stray in sorted(self._strays):
            if os.path.islink(stray):
                continue
            for place in files_at(stray):
                name = os.path.relpath(place, self.folder)
                if TOOL_FILES.search(name) or not os.path.isfile(place) or os.path.realpath(place) != place:
                    continue
                original = self.outside(place) or ""
                is_copy = original in self.snapshot.files and os.path.isfile(original)
                if not (is_copy and filecmp.cmp(original, place, shallow=False)):
                    yield name, place

    def new_temporary_folder(self) -> Path:
        """Return an empty folder beside the copy."""
        remove_tree(self.home / "tmp")
        (self.home / "tmp").mkdir()
        return self.home / "tmp"

    def reset(self) -> None:
        """Make the copy what the snapshot says again."""
        strays = self._strays
        if strays is None:
            strays = self._find_strays()
        self._strays = None
        for stray in strays:
            remove_path(stray)
        for folder in self._missing_folders:
            os.makedirs(self._place_of(folder), exist_ok=True)
        for path in (self.snapshot.files.keys() | self._links.keys()) - self._intact:
            self._place(path)

    def close(self) -> None:
        """Remove a small copy. Keep a large one for the next search, with a record of its files."""
        files = self.snapshot.files
        if len(files) < _WORTH_KEEPING.entries and sum(stamp.size for stamp in files.values()) < _WORTH_KEEPING.size:
            remove_tree(self.home)
        else:
            remove_tree(self.home / "tmp")
            copies = {path: stamps for path, stamps in self._copies.items() if path in files}
            write_atomically(self.home / "copies", msgspec.msgpack.encode(copies))

    def _place_of(self, path: str) -> str:
        """Return where the copy of one of the user's paths lies."""
        return self.root + os.path.splitdrive(path)[1].rstrip(os.sep)

    def _target_inside(self, target: str) -> str:
        """Return the target for the copy of a link. It is a real file only where writes to those are confined."""
        if not os.path.isabs(target) or (self.snapshot.may_link and not self.snapshot.has(target)):
            return target
        return self.inside(target)

    def _find_strays(self) -> list[str]:
        """Return the places that are not as the snapshot says, and note those that are.

        Each file's own status is compared: the system tells of no write that goes through a hard link.
        """
        strays = []
        self._intact: set[str] = set()
        self._missing_folders: list[str] = []
        for folder in sorted({*self.snapshot.above, *self.snapshot.folders}):
            place = self._place_of(folder)
            is_top = os.path.dirname(folder) == folder
            is_present = folder in self._intact
            if is_top:
                is_present = os.path.isdir(place)
            if not is_present:
                self._missing_folders.append(folder)
                continue
            os.chmod(place, 0o755)
            prefix = os.path.join(folder, "")
            for entry in list(os.scandir(place)):
                if self._is_intact(prefix + entry.name, entry):
                    self._intact.add(prefix + entry.name)
                else:
                    strays.append(entry.path)
        return strays

    def _is_intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        """Return whether an entry of the copy is still what was placed there for the user's path."""
        if entry.is_symlink():
            return os.readlink(entry) == self._links.get(path)
        if entry.is_dir():
            return path in self.snapshot.folders or path in self.snapshot.above
        return self._copies.get(path) == (self.snapshot.files.get(path), Stamp.of(os.lstat(entry.path)))

    def _place(self, path: str) -> None:
        """Make the link or the copy for one of the user's paths. Raises InputError if it is code that has changed."""
        place = self._place_of(path)
        if path in self._links:
            os.symlink(self._links[path], place)
            return
        try:
            _copy_file(path, place)
            original = Stamp.of(os.stat(path))
        except (FileNotFoundError, PermissionError):  # a run fails without it, as it does by hand
            remove_path(place)
            return
        is_code = path.endswith(".py") and not is_report(path, ())
        if is_code and original != self.snapshot.files[path]:
            raise InputError("it changed during the search", "run the command again", os.path.relpath(path))
        self._copies[path] = self.snapshot.files[path], Stamp.of(os.stat(place))


class WorkingCopyPool:
    """Holds a copy for each run that goes on at once. Large ones stay in the cache for the next search."""

    def __init__(self, snapshot: Snapshot, cache: Cache) -> None:
        self._snapshot = snapshot
        self._cache = cache
        self._idle: list[WorkingCopy] = []
        self._exits = contextlib.ExitStack()

    @contextlib.contextmanager
    def acquire(self) -> Iterator[WorkingCopy]:
        """Yield a copy that is as the snapshot says, for one run."""
        try:
            working_copy = self._idle.pop()
        except IndexError:
            working_copy = self._claim()
        working_copy.reset()
        yield working_copy
        self._idle.append(working_copy)

    def close(self) -> None:
        """Close every copy, and leave it to other processes."""
        self._exits.close()

    def _claim(self) -> WorkingCopy:
        """Return a copy that no other process uses."""
        folder_id = fingerprint(ascii(self._snapshot.folder))[:12]
        for number in itertools.count():
            name = f"stage-{folder_id}-{number}"
            has_lock = self._exits.enter_context(self._cache.lock(name, wait=False))
            if has_lock:
                break
        working_copy = WorkingCopy(self._snapshot, self._cache.working_copies / name)
        self._exits.callback(working_copy.close)
        return working_copy


def _copy_file(source: str, target: str) -> None:
    """Copy a file with its mode and times. Where the file system has reflinks, a large one costs nothing."""
    if sys.platform == "linux" and os.path.getsize(source) > 1 << 20:
        import fcntl

        with contextlib.suppress(OSError), open(source, "rb") as original, open(target, "wb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
            shutil.copystat(source, target)
            return
    shutil.copy2(source, target)
