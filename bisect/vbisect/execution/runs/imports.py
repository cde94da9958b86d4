"""Where a repro's modules come from, found out with nothing of vbisect's inside its interpreter.

pytest's plugin lists them. For any other command, the access times of the cell's files show that they were read.
Only where they do not is the command run once more, with Python's own PYTHONVERBOSE; that run is never judged.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# As in Python 3's `# code object from '/a/b.pyc'`, and Python 2's `import b # precompiled from /a/b.pyc`.
_LOADED = re.compile(
    r"^# (?:code object from|extension module '[\w.]+' loaded from) '?(.+?)'?$"
    r"|^import [\w.]+ # (?:precompiled |dynamically loaded )?from (.+)$",
    re.MULTILINE,
)
_IMPORTED = re.compile(r"^import '?([\w.]+)'? #", re.MULTILINE)
_LONG_AGO = 0


class Loaded(NamedTuple):
    """The modules that a run loaded."""

    files: frozenset[str] = frozenset()  # absolute paths; of the source, where bytecode was read
    names: frozenset[str] = frozenset()


def in_verbose_output(text: str, folder: Path) -> Loaded:
    """Return the modules that Python says it loaded, when it ran in the folder with PYTHONVERBOSE."""
    files = [new or old for new, old in _LOADED.findall(text)]
    sources = frozenset(source_of(os.path.join(folder, file)) for file in files)
    return Loaded(sources, frozenset(_IMPORTED.findall(text)))


def source_of(path: str) -> str:
    """Return the source file of a bytecode file, and any other path as it is."""
    folder, name = os.path.split(os.path.normpath(path))
    if not name.endswith(".pyc"):
        return os.path.join(folder, name)
    if os.path.basename(folder) == "__pycache__":
        folder = os.path.dirname(folder)
    return os.path.join(folder, name.partition(".")[0] + ".py")


def stand_ins(loaded: Loaded, modules: Collection[str], site: Path, library: str) -> Iterator[tuple[str, str, str]]:
    """Yield each of the cell's modules that came from elsewhere: its name, that file, and the folder that it was in.

    `library` is where the standard library lies, which rightly wins over a backport.
    """
    for file in sorted(loaded.files):
        if file.startswith(str(site)) or (file.startswith(library) and "-packages" not in file):
            continue
        parts = file.split(os.sep)
        for depth, part in enumerate(parts):
            module = part.partition(".")[0]
            root = os.sep.join(parts[:depth])
            # It may be a submodule that happens to have the same name.
            if module not in modules or any(name.endswith(f"{parts[depth - 1]}.{module}") for name in loaded.names):
                continue
            if not os.path.exists(os.path.join(root, "__init__.py")) and _takes_its_place(parts[depth:], site):
                yield module, file, root


def _takes_its_place(parts: list[str], site: Path) -> bool:
    """Return whether a file, given by its path from an import root, is one that the cell should have supplied."""
    is_namespace = (site / parts[0]).is_dir() and not (site / parts[0] / "__init__.py").exists()
    if is_namespace:
        return site.joinpath(*parts).exists()
    return len(parts) == 1 or parts[1:] == ["__init__.py"]


def entry_files(site: Path, modules: Iterable[str]) -> list[Path]:
    """Return the files of which an import of those top-level modules reads at least one."""
    patterns = ("{}.*", "__pycache__/{}.*", "{}/__init__.*", "{}/__pycache__/__init__.*")
    files: list[Path] = []
    for module in modules:
        for pattern in patterns:
            files += site.glob(pattern.format(module))
    return files


def watch(files: Iterable[Path], root: Path, upper: Path | None) -> list[Path]:
    """Set back the access times of a cell's files, so that even `relatime` notes a read. Return where that will show.

    An overlay on the cell's `root` notes reads only of what is in its `upper` folder, so they are copied there.
    """
    watched = []
    for file in files:
        with contextlib.suppress(OSError):
            if upper:
                place = upper / file.relative_to(root)
                place.parent.mkdir(parents=True, exist_ok=True)
                file = Path(shutil.copy2(file, place))
            os.utime(file, ns=(_LONG_AGO, file.stat().st_mtime_ns))
            watched.append(file)
    return watched


def was_read(files: Iterable[Path]) -> bool:
    """Return whether any of the files was read since `watch`. A disk that keeps no such times says no."""
    return any(file.exists() and file.stat().st_atime_ns != _LONG_AGO for file in files)
