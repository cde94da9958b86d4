"""A run's view of the user's files in place, with its writes in overlays that are thrown away."""

import contextlib
import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from vbisect.execution.runs.files import files_at
from vbisect.execution.runs.originals import Originals
from vbisect.execution.runs.view import TOOL_FILES
from vbisect.system.confinement import overlay
from vbisect.system.confinement.method import Confinement
from vbisect.system.confinement.overlay import is_below


class Overlays:
    """The upper folders of one run, which get all that it writes. Nothing here writes to a real file."""

    def __init__(self, folders: Sequence[str], cell: Path | None, home: Path) -> None:
        """A `cell` is an environment to cover. It has an overlay of its own, which no `writable` path lays open."""
        self._uppers = {folder: str(home / f"upper-{number}") for number, folder in enumerate(folders)}
        self._inner_uppers: dict[str, str] = {}
        self.cell_upper = None
        if cell:
            self.cell_upper = home / "upper-cell"
            self._inner_uppers[str(cell)] = str(self.cell_upper)
        for folder, upper in (self._uppers | self._inner_uppers).items():
            _make_like(folder, upper)
            os.mkdir(f"{upper}-work")

    def confinement(self, real: Collection[str], needed: Collection[str] = ()) -> Confinement:
        """Return the confinement under which only the `real` paths can change. It fails unless `needed` are covered."""
        settings = {
            "overlays": [[folder, upper, f"{upper}-work"] for folder, upper in self._uppers.items()],
            "inner": [[folder, upper, f"{upper}-work"] for folder, upper in self._inner_uppers.items()],
            "real": list(real),
            "needed": list(needed),
        }
        return Confinement(module=overlay.__name__, settings=settings)

    def upper_of(self, path: str) -> str | None:
        """Return where a write to the path lands, or None if it has no overlay."""
        for folder, upper in self._uppers.items():
            if is_below(path, folder):
                return upper + path.removeprefix(folder)
        return None

    def make_room_for(self, path: str) -> str | None:
        """Return the path's place in its upper folder, with the folders above it made."""
        place = self.upper_of(path)
        if place and not os.path.isdir(os.path.dirname(place)):
            parent = os.path.dirname(path)
            self.make_room_for(parent)
            _make_like(parent, os.path.dirname(place))
        return place


class OverlayView:
    """The user's folder itself, as it was when the search began."""

    root = ""

    def __init__(self, folder: str, repro_paths: Sequence[str], overlays: Overlays, originals: Originals) -> None:
        """`repro_paths` are the folder, and the paths beside it that belong to the repro."""
        self.folder = Path(folder)
        self._repro_paths = repro_paths
        self._overlays = overlays
        self._originals = originals
        for path in originals.edited():
            if place := overlays.make_room_for(path):
                originals.write(path, place)

    def inside(self, path: str) -> str:
        """Return the run's path for one of the user's, which is the same."""
        return path

    def outside(self, path: str) -> str | None:
        """Return the path if it is one of the repro's, and else None."""
        if any(is_below(path, repro_path) for repro_path in self._repro_paths):
            return path
        return None

    def hide(self, paths: Iterable[str]) -> None:
        """Keep those files and folders of the user's from this run."""
        for path in paths:
            real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            place = self._overlays.make_room_for(real)
            if place and not os.path.isdir(place):
                Path(place).unlink(missing_ok=True)
                os.mknod(place, stat.S_IFCHR)  # an overlay's mark for a removed file

    def add(self, path: str, content: Path) -> None:
        """Have this run find a copy of the file `content` at a path of the user's, where there is none."""
        if place := self._overlays.make_room_for(os.path.realpath(path)):
            shutil.copy(content, place)

    def source(self, path: str) -> bytes:
        """Return the content that the user gave to one of the run's files, or nothing if it is not theirs."""
        path = os.path.normpath(self.folder / path)
        if not self.outside(path) or "site-packages" in path or not os.path.isfile(path):
            return b""
        return self._originals.content(path) or Path(path).read_bytes()

    def written(self) -> Iterator[tuple[str, str]]:
        """Yield the name, relative to the folder, of each file whose content is new, and where to read it."""
        for repro_path in self._repro_paths:
            upper = self._overlays.upper_of(repro_path)
            if upper is None:
                continue
            for place in files_at(upper):
                path = repro_path + place.removeprefix(upper)
                name = os.path.relpath(path, self.folder)
                is_file = os.path.isfile(place) and not os.path.islink(place)
                if is_file and not TOOL_FILES.search(name) and not self._is_as_before(path, place):
                    yield name, place

    def _is_as_before(self, path: str, place: str) -> bool:
        """Return whether the file at `place` in an upper folder has the content that the user's had."""
        original = self._originals.content(path)
        if original is not None:
            return len(original) == os.path.getsize(place) and original == Path(place).read_bytes()
        return os.path.isfile(path) and filecmp.cmp(path, place, shallow=False)


def _make_like(model: str, folder: str) -> None:
    """Make a folder with the owner and the mode of another, since an overlay shows those of its upper folder."""
    os.mkdir(folder)
    with contextlib.suppress(OSError):  # the model may be gone, or somebody else's
        status = os.stat(model)
        os.chmod(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        os.chown(folder, status.st_uid, status.st_gid)
