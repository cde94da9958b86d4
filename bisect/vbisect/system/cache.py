"""The cache folder: its layout, its locks, and writes that are never seen half done."""

import contextlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from vbisect.errors import MachineError

T = TypeVar("T")

# All else lives below this one name, so that `--cache-dir` may point at a folder with other things in it.
WORK_DIR = "vbisect-cache-v1"
READY = "vbisect-ready"  # written last, into a folder that is made in place
STORE = "vbisect-results.sqlite"
_TRASH = "vbisect-trash-"  # how the name of a cache starts while it is being deleted
_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# Made by vbisect; safe to delete.\n"


def cache_root(chosen: Path | None) -> Path:
    """Return the cache folder: the chosen one, else that of VBISECT_CACHE_DIR, else the system's usual."""
    if folder := chosen or os.environ.get("VBISECT_CACHE_DIR"):
        return Path(folder).expanduser().resolve()
    from platformdirs import user_cache_path

    return user_cache_path("vbisect", appauthor=False).resolve()


class Cache:
    """The paths within the cache folder, with its locks and the facts that it keeps."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.store = root / STORE
        self.work_dir = root / WORK_DIR
        self.environments = self.work_dir / "environments"
        self.packages = self.work_dir / "packages"
        self.bytecode = self.work_dir / "bytecode"
        self.wheels = self.work_dir / "wheels"
        self.downloads = self.work_dir / "downloads"
        self.repositories = self.work_dir / "repositories"
        self.working_copies = self.work_dir / "stages"
        self.pythons = self.work_dir / "pythons"
        self.tools = self.work_dir / "tools"
        self.facts = self.work_dir / "facts"
        self.locks = self.work_dir / "locks"
        self.scratches = self.work_dir / "scratch"
        # Our own, so that it shares a file system with the environments, and so that a repro that
        # writes through a hard link cannot reach the user's other projects.
        self.uv = self.work_dir / "uv"

    def prepare(self) -> None:
        """Make the cache's folders, for this user alone. Raises MachineError if they cannot be written."""
        try:
            self.work_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._keep_private()
            for folder in (self.environments, self.packages, self.locks, self.scratches):
                folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.work_dir / "CACHEDIR.TAG", _TAG.encode())
            write_atomically(self.work_dir / ".gitignore", b"*\n")
        except OSError as error:
            raise MachineError(
                f"cannot write to the cache at {self.root}: {error.strerror}",
                "make room there, or name another folder with --cache-dir",
            ) from error

    def _keep_private(self) -> None:
        """Take other users' rights from all that is ours. The root may hold other things, so it keeps its mode."""
        if os.name == "nt":  # modes do not say who may read there
            return
        for path in (self.work_dir, *self.root.glob(f"{STORE}*")):
            try:
                mode = stat.S_IMODE(path.stat().st_mode)
                if mode & _OF_OTHERS:
                    path.chmod(mode & ~_OF_OTHERS)
            except FileNotFoundError:  # SQLite's side files come and go
                continue
            except PermissionError as error:
                raise MachineError(
                    f"cannot keep other users from reading {path}: {error.strerror}",
                    "name a folder of your own with --cache-dir",
                ) from error

    @contextlib.contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Yield whether the lock of this name was had. While it is, other threads and processes are kept out."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.locks / name, thread_local=False)
        try:
            lock.acquire(blocking=wait, poll_interval=0.01)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a new empty folder, and remove it afterwards."""
        folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=self.scratches))
        try:
            yield folder
        finally:
            remove_tree(folder)

    def new_trash(self) -> Path:
        """Return an unused name for a cache that is to be deleted."""
        return self.root / f"{_TRASH}{os.urandom(6).hex()}"

    def trash(self) -> list[Path]:
        """Return the caches that are to be deleted."""
        return list(self.root.glob(_TRASH + "?" * 12))

    def recall(self, key: str, kind: type[T], max_age: float = float("inf")) -> T | None:
        """Return the fact that was remembered under the key, or None if it is missing, damaged or too old."""
        try:
            path = self.facts / key
            if time.time() - path.stat().st_mtime < max_age:
                return msgspec.msgpack.decode(path.read_bytes(), type=kind)
        except (OSError, msgspec.DecodeError):
            pass
        return None

    def recall_or_compute(self, key: str, kind: type[T], find_out: Callable[[], T], max_age: float = float("inf")) -> T:
        """Return the fact under the key. If it cannot be recalled, it is found out and remembered."""
        fact = self.recall(key, kind, max_age)
        if fact is None:
            fact = find_out()
            self.remember(key, fact)
        return fact

    def remember(self, key: str, fact: object) -> None:
        """Keep a fact under the key. It must be one that can be found out again."""
        write_atomically(self.facts / key, msgspec.msgpack.encode(fact))


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file, so that a reader sees either all of the old content or all of the new."""
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a new file, which takes the path's place and mode if the block ends without an error."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with open(draft, "wb") as file:
            yield file
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def remove_path(path: str | Path) -> None:
    """Remove a file, a link or a whole folder. It need not exist."""
    if os.path.isdir(path) and not os.path.islink(path):
        remove_tree(Path(path))
    else:
        Path(path).unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder with all in it, as far as that can be done. It need not exist."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a repro may leave read-only folders behind
        _make_removable(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _make_removable(folder: Path) -> None:
    """Give the user all rights to the folders below this one, and on Windows to the files too."""
    for parent, folders, files in os.walk(folder):
        names = folders
        if os.name == "nt":
            names = folders + files
        for name in names:
            path = os.path.join(parent, name)
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)
