"""A stand-in for a project's folder, in which a lock tool can work without changing the real lock."""

import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

_LARGEST_COPY = 1 << 20
# A path in a lock that leads up out of its folder.
_UPWARD_PATH = re.compile(rb'(?<=")\.\./[^"\n]*(?=")')


def make_shadow(folder: Path, scratch: Path) -> Path:
    """Return a folder in `scratch` with copies of a folder's files, and links to the folders in it and around it."""
    shadow = scratch.resolve()
    real = Path(folder.anchor)
    for name in folder.parts[1:]:
        with contextlib.suppress(PermissionError):
            for entry in real.iterdir():
                if entry.name != name and (entry.is_dir() or entry.suffix in (".toml", ".whl", ".gz")):
                    _link(entry, shadow / entry.name)
        real /= name
        shadow /= name
        shadow.mkdir()
    for entry in folder.iterdir():
        if entry.is_file() and (entry.suffix == ".lock" or entry.stat().st_size < _LARGEST_COPY):
            shutil.copyfile(entry, shadow / entry.name)
        elif entry.exists():
            _link(entry, shadow / entry.name)
    return shadow


def with_real_paths(lock: bytes, shadow: Path, folder: Path, scratch: Path) -> bytes:
    """Return a lock that was written in a shadow as it would be in the real folder. Poetry follows the links."""

    def from_real_folder(match: re.Match[bytes]) -> bytes:
        """Return one path as it reads from the real folder."""
        path = Path(os.path.normpath(shadow / os.fsdecode(match[0])))
        if path.is_relative_to(scratch.resolve()):
            return match[0]
        return os.fsencode(Path(os.path.relpath(path, folder)).as_posix())

    return _UPWARD_PATH.sub(from_real_folder, lock).replace(os.fsencode(shadow), os.fsencode(folder))


def _link(real: Path, place: Path) -> None:
    """Make a link to a file or a folder. Windows lets ordinary users make only junctions."""
    if sys.platform != "win32":
        place.symlink_to(real)
    elif real.is_dir():
        import _winapi

        _winapi.CreateJunction(str(real), str(place))
    else:
        shutil.copyfile(real, place)
