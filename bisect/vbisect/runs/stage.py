"""A run's copy of the user's folder. It is made once, and put right after each run, which costs only what changed."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from vbisect.model.fingerprint import fingerprint
from vbisect.runs.files import digest_of, walk
from vbisect.runs.snapshot import Room, Snapshot, Stamp
from vbisect.runs.touches import Touched, Touches
from vbisect.system.cache import Cache, remove_tree, write_atomically

_Copies = dict[str, tuple[Stamp, Stamp]]  # of each original, and of its copy
_CACHES = re.compile(r"[/\\](__pycache__|\.git|\.\w*cache|\.hypothesis|\.coverage)\b")
_WORTH_KEEPING = Room(500, 16 << 20)


class Stage:
    """It mirrors absolute paths below `root`, so that `..` and the folder's own name are as they are by hand."""

    def __init__(self, snapshot: Snapshot, home: Path) -> None:
        self.snapshot, self._home, self.root = snapshot, home, str(home / "root")
        self.folder = Path(self.inside(snapshot.folder))
        self.outdated: set[str] = set()  # files that the user changed before they were copied
        self._links = {path: path for path in snapshot.links}
        for path, target in snapshot.symlinks.items():
            self._links[path] = self.inside(target) if snapshot.has(target) else target
        try:
            self._copies = msgspec.msgpack.decode((home / "copies").read_bytes(), type=_Copies)
        except (OSError, msgspec.DecodeError):
            self._copies = {}
        self._touches = Touches({})
        self._last: Touched | None = None
        self._changed: set[str] | None = None  # None: anything

    def inside(self, path: str) -> str:
        return self.root + os.path.splitdrive(path)[1].rstrip(os.sep)

    def outside(self, path: str) -> str | None:
        """The user's path that one of the stage stands for."""
        if not (path + os.sep).startswith(self.root + os.sep):
            return None
        return os.path.splitdrive(self.snapshot.folder)[0] + (path.removeprefix(self.root) or os.sep)

    def reset(self) -> None:
        changed, self._changed = self._changed, None
        if changed is None or any(path in self.snapshot.folders or path in self.snapshot.above for path in changed):
            self._rebuild()
        else:
            for path in changed:
                remove(self.inside(path))
                self._place(path)
        self._touches.take()
        self._changed = set()

    def opened(self) -> set[str] | None:
        """The paths that were used since the last call, or None if that is not known."""
        touched = self._last = self._touches.take()
        self._changed = None if touched is None or self._changed is None else self._changed | touched.changed
        return touched and touched.opened | {path for path in touched.changed if self.snapshot.has(path)}

    def written(self) -> Iterator[str]:
        """The stage's own paths of the files whose content is new, as of the last call of `opened`."""
        tops = sorted(map(self.inside, self._last.changed)) if self._last else [str(self.folder)]
        for top in tops:
            is_new_folder = not (self._last and self.outside(top) in self.snapshot.folders) and os.path.isdir(top)
            for path in walk(top) if is_new_folder and not os.path.islink(top) else [top]:
                original = self.outside(path) or ""
                if (
                    _CACHES.search(path, len(str(self.folder)))
                    or not os.path.isfile(path)
                    or os.path.realpath(path) != path
                ):
                    continue
                if original not in self.snapshot.files or digest_of(path) != digest_of(original):
                    yield path

    def close(self) -> None:
        self._touches.close()
        files = self.snapshot.files
        if len(files) < _WORTH_KEEPING.entries and sum(stamp.size for stamp in files.values()) < _WORTH_KEEPING.size:
            remove_tree(self._home)
        else:
            write_atomically(self._home / "copies", msgspec.msgpack.encode(self._copies))

    def _rebuild(self) -> None:
        self._touches.close()
        folders, intact = sorted({*self.snapshot.above, *self.snapshot.folders}), set[str]()
        for folder in folders:
            os.makedirs(place := self.inside(folder), exist_ok=True)
            os.chmod(place, 0o755)
            prefix = os.path.join(folder, "")
            for entry in list(os.scandir(place)):
                if self._is_intact(path := prefix + entry.name, entry):
                    intact.add(path)
                else:
                    remove(entry.path)
        self._copies = {path: stamps for path, stamps in self._copies.items() if path in intact}
        for path in (self.snapshot.files.keys() | self._links.keys()) - intact:
            self._place(path)
        self._touches = Touches({folder: self.inside(folder) for folder in folders})

    def _is_intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            return os.readlink(entry) == self._links.get(path)
        if entry.is_dir():
            return path in self.snapshot.folders or path in self.snapshot.above
        return self._copies.get(path) == (self.snapshot.files.get(path), Stamp.of(entry.stat()))

    def _place(self, path: str) -> None:
        place = self.inside(path)
        if path in self._links:
            os.symlink(self._links[path], place)
        elif path in self.snapshot.files:
            try:
                shutil.copy2(path, place)
                self._copies[path] = Stamp.of(os.stat(path)), Stamp.of(os.stat(place))
            except (FileNotFoundError, PermissionError):
                remove(place)
                os.symlink(path, place)  # to fail as it does by hand
                return
            if self._copies[path][0] != self.snapshot.files[path]:
                self.outdated.add(path)


class Stages:
    """One for each run that goes on at once. Large ones stay in the cache for the next search."""

    def __init__(self, snapshot: Snapshot, cache: Cache) -> None:
        self._snapshot, self._cache = snapshot, cache
        self._idle: list[Stage] = []
        self._exits = contextlib.ExitStack()

    @contextlib.contextmanager
    def lend(self) -> Iterator[Stage]:
        try:
            stage = self._idle.pop()
        except IndexError:
            stage = self._claim()
        stage.reset()
        yield stage
        stage.opened()
        self._idle.append(stage)

    def close(self) -> None:
        self._exits.close()

    def _claim(self) -> Stage:
        names = (f"stage-{fingerprint(ascii(self._snapshot.folder))[:12]}-{number}" for number in itertools.count())
        name = next(name for name in names if self._exits.enter_context(self._cache.lock(name, wait=False)))
        self._exits.callback((stage := Stage(self._snapshot, self._cache.stages / name)).close)
        return stage


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        remove_tree(Path(path))
    else:
        Path(path).unlink(missing_ok=True)
