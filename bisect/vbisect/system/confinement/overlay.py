"""A mount namespace in which a command sees the user's files in place, while its writes go elsewhere.

Each folder that the user may write to gets an overlay, and all else becomes read-only. The supervisor imports this
module, so it imports little.
"""

import contextlib
import ctypes
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_OPEN_TREE_CLONE = 1
_MOVE_MOUNT_F_EMPTY_PATH = 4
_MOUNT_ATTR_RDONLY = 1
# These have the same numbers on every processor, and no wrappers in an older C library.
_OPEN_TREE = 428
_MOVE_MOUNT = 429
_MOUNT_SETATTR = 442

_NOT_FILES = ("/proc", "/sys", "/dev")
_SHARED_MEMORY = "/dev/shm"


def is_below(path: str, folder: str) -> bool:
    """Return whether an absolute path is the folder, or lies in it."""
    return path == folder or path.startswith(os.path.join(folder, ""))


def folders_to_overlay(needed: Collection[str]) -> list[str]:
    """Return the highest folders that the user may write to. The search goes deeper only toward the `needed` ones.

    An overlay would hide a file system that is mounted inside its folder, so such a folder gets none.
    """
    mounts = _mount_points()

    def search(parent: str) -> Iterator[str]:
        """Yield the folders below this one that get an overlay."""
        for folder in _subfolders(parent):
            if folder in _NOT_FILES:
                continue
            has_mounts = any(mount != folder and is_below(mount, folder) for mount in mounts)
            if os.access(folder, os.W_OK) and not has_mounts:
                yield folder
            elif any(is_below(path, folder) for path in needed):
                yield from search(folder)

    folders = list(search("/"))
    if os.path.isdir(_SHARED_MEMORY) and not os.path.islink(_SHARED_MEMORY):
        folders.append(_SHARED_MEMORY)
    return folders


def prepare(settings: Mapping[str, Any]) -> Callable[[], None]:
    """Return the step that moves a process into the namespace.

    `overlays` lists each folder with its upper and work folders. `real` lists the paths that stay as they are. The
    step fails unless an overlay holds each of `needed`. `inner` is like `overlays`, for folders within real paths.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    sockets = _sockets_in([folder for folder, _, _ in settings["overlays"]])

    def enter() -> None:
        """Move this process into a new namespace, and make its mounts."""
        directory = os.getcwd()
        options = _unshare(libc)
        for folder, upper, work in settings["inner"]:
            descriptors = [os.open(path, os.O_PATH) for path in (folder, upper, work)]
            if not _mount_overlay(libc, folder, descriptors, options):
                raise OSError(f"no overlay can hold {folder}")
        # All are opened first, since an overlay may come to lie over any of them.
        real = {path: _clone_mount(libc, path) for path in sorted(settings["real"])}
        for path in sockets:
            with contextlib.suppress(OSError):  # its server has ended
                real[path] = _clone_mount(libc, path)
        layers = {}
        for folder, upper, work in settings["overlays"]:
            layers[folder] = [os.open(path, os.O_PATH) for path in (folder, upper, work)]

        mounted = []
        for folder, descriptors in layers.items():
            if _mount_overlay(libc, folder, descriptors, options):
                mounted.append(folder)
        for path in settings["needed"]:
            if not any(is_below(path, folder) for folder in [*mounted, *real]):
                raise OSError(f"no overlay can hold {path}")
        _set_read_only(libc, "/", is_on=True)
        for folder in [*mounted, "/proc"]:
            _set_read_only(libc, folder, is_on=False)
        for path, clone in real.items():
            status = libc.syscall(_MOVE_MOUNT, clone, b"", _AT_FDCWD, os.fsencode(path), _MOVE_MOUNT_F_EMPTY_PATH)
            if path not in sockets:
                _check(status, f"bind {path}")
        os.chdir(directory)  # it was entered below the overlays

    return enter


def _unshare(libc: ctypes.CDLL) -> str:
    """Move into a mount namespace of our own, and return the overlay options that it allows."""
    user = os.geteuid()
    group = os.getegid()
    if libc.unshare(_CLONE_NEWNS) == 0 and _is_first_user_namespace():
        options = "redirect_dir=on"  # without which no folder can be renamed
    else:
        options = "userxattr"
        _check(libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "make a user namespace")
        # The user stays who they are, and loses the namespace's privileges when the command starts.
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _check(libc.mount(None, b"/", None, _MS_REC | _MS_PRIVATE, None), "make mounts private")
    return options


def _is_first_user_namespace() -> bool:
    """Return whether this process is in the system's own user namespace, which maps every id to itself."""
    with open("/proc/self/uid_map") as file:
        return file.read().split() == ["0", "0", "4294967295"]


def _mount_overlay(libc: ctypes.CDLL, folder: str, layers: list[int], options: str) -> bool:
    """Mount an overlay on the folder, and return whether its file system took it."""
    lower, upper, work = (f"/proc/self/fd/{layer}" for layer in layers)
    # `volatile` spares a sync of the whole disk at the end of each run.
    data = f"lowerdir={lower},upperdir={upper},workdir={work},index=off,metacopy=off,volatile,{options}"
    return bool(libc.mount(b"overlay", os.fsencode(folder), b"overlay", 0, data.encode()) == 0)


def _clone_mount(libc: ctypes.CDLL, path: str) -> int:
    """Return the descriptor of a bind mount of the path, which is not attached anywhere yet."""
    clone = libc.syscall(_OPEN_TREE, _AT_FDCWD, os.fsencode(path), _OPEN_TREE_CLONE | _AT_RECURSIVE | os.O_CLOEXEC)
    _check(clone, f"open {path}")
    return int(clone)


def _set_read_only(libc: ctypes.CDLL, path: str, *, is_on: bool) -> None:
    """Make every mount below the path read-only, or the one at the path writable again."""
    attributes = (ctypes.c_uint64 * 4)()  # to set, to clear, and two that are not used here
    if is_on:
        attributes[0] = _MOUNT_ATTR_RDONLY
        flags = _AT_RECURSIVE
    else:
        attributes[1] = _MOUNT_ATTR_RDONLY
        flags = 0
    size = ctypes.c_size_t(ctypes.sizeof(attributes))
    _check(libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, attributes, size), f"remount {path}")


def _check(status: int, task: str) -> None:
    """Raise OSError if the status of a C call says that it failed."""
    if status < 0:
        raise OSError(f"cannot {task}: {os.strerror(ctypes.get_errno())}")


def _subfolders(parent: str) -> list[str]:
    """Return the paths of the folders in this one, sorted, or none if it cannot be read."""
    try:
        with os.scandir(parent) as entries:
            return sorted(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
    except OSError:
        return []


def _mount_points() -> list[str]:
    """Return the paths at which something is mounted."""
    paths = []
    with open("/proc/self/mountinfo", "rb") as file:
        for line in file:
            escaped = line.split()[4]  # a space is written as \040
            path = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
            paths.append(os.fsdecode(path))
    return paths


def _sockets_in(folders: Collection[str]) -> set[str]:
    """Return the Unix sockets in those folders. A server such as PostgreSQL cannot be reached through an overlay."""
    with open("/proc/net/unix", "rb") as file:
        names = {os.fsdecode(b"/" + line.rstrip(b"\n").partition(b" /")[2]) for line in file if b" /" in line}
    sockets = set()
    for path in map(os.path.realpath, names):
        with contextlib.suppress(OSError):
            if any(is_below(path, folder) for folder in folders) and stat.S_ISSOCK(os.stat(path).st_mode):
                sockets.add(path)
    return sockets
