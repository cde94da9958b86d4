"""Keeping a run's writes from the user's files, by the best means that the system has.

That is an overlay on the files in place. Else it is a copy of the folder, with all other writes refused.
"""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vbisect.errors import InputError, NotConfined
from vbisect.execution.runs.home import private_home
from vbisect.execution.runs.originals import Originals
from vbisect.execution.runs.overlay_view import Overlays, OverlayView
from vbisect.execution.runs.search_path import SearchPaths
from vbisect.execution.runs.shadows import lay_tree_over
from vbisect.execution.runs.snapshot import Snapshot
from vbisect.execution.runs.view import View
from vbisect.execution.runs.working_copy import WorkingCopy, WorkingCopyPool
from vbisect.model.repro import Repro
from vbisect.system.cache import Cache
from vbisect.system.confinement.method import Confinement
from vbisect.system.confinement.overlay import folders_to_overlay
from vbisect.system.confinement.write_protection import refusing_writes
from vbisect.system.processes import Processes


@dataclass(frozen=True)
class Workspace:
    """Where one run may write, and what keeps it there."""

    view: View
    temporary: str  # its temporary folder
    scratch: Path  # for what vbisect and the run tell each other
    real: tuple[str, ...]  # the paths at which its writes are not undone by the system
    overlaid: tuple[str, ...] = ()  # the folders in which they are
    confinement: Confinement | None = None  # None in the sandbox, and where there is no such thing
    variables: dict[str, str] = field(default_factory=dict)
    partial: str = ""  # what became of the rest of a folder that is too large to copy
    cell_upper: Path | None = None  # the folder that takes its writes to its environment, if there is one

    @property
    def private(self) -> tuple[str, ...]:
        """Return the paths at which a write works as it does by hand."""
        return *self.real, *self.overlaid


class Isolation:
    """Gives each run a workspace that starts as every other did."""

    def __init__(self, processes: Processes, cache: Cache, width: int) -> None:
        self._processes = processes
        self._cache = cache
        self._width = width
        self._lock = threading.Lock()
        self._overlaid: dict[tuple[str, bool], list[str]] = {}
        self._originals: dict[tuple[str, ...], Originals] = {}
        self._copies: dict[tuple[object, ...], WorkingCopyPool] = {}
        self._copied_folders: set[str] = set()
        self.search_paths = SearchPaths(cache)

    def close(self) -> None:
        """Remove the copies of the user's folder, but for those that are worth keeping."""
        for working_copies in self._copies.values():
            working_copies.close()
        self.search_paths.close()

    def use_copies(self, repro: Repro) -> None:
        """From now on, give this repro's runs a copy of its folder: it does something that an overlay cannot."""
        self._copied_folders.add(repro.folder)

    def uses_copies(self, repro: Repro) -> bool:
        """Return whether a run in this repro's folder has done something that an overlay cannot."""
        return repro.folder in self._copied_folders

    @contextlib.contextmanager
    def workspace(self, repro: Repro, cell: Path, tree: str, *, is_private: bool) -> Iterator[Workspace]:
        """Yield a workspace for one run in the environment at `cell`. `tree` is a built commit to run in, if any.

        The run may really write to a private environment.
        """
        covered_cell = None
        if not is_private:
            covered_cell = cell
        # In the system's folder, because the path of a Unix socket made in there must be short.
        with (
            tempfile.TemporaryDirectory(prefix="vb", ignore_cleanup_errors=True) as made,
            self._cache.scratch() as scratch,
        ):
            temporary = os.path.realpath(made)  # as the repro will spell it; on macOS, /var is a link
            (scratch / "run").mkdir()
            real = (str(cell), str(scratch / "run"), *repro.writable)
            may_stay = not (repro.sandbox or repro.is_isolated or tree or self.uses_copies(repro))
            if may_stay and self._folders_to_overlay(repro.folder, holds_folder=True):
                yield self._in_place(repro, covered_cell, temporary, scratch, real)
                return
            with self.copy(repro) as working_copy:
                if tree:
                    lay_tree_over(working_copy, tree, repro)
                yield self._around_a_copy(repro, covered_cell, working_copy, temporary, scratch, real)

    def protects_cells(self, repro: Repro) -> bool:
        """Return whether no run on this system can write to the files that environments share."""
        return bool(self._folders_to_overlay(repro.folder, holds_folder=False))

    def copy(self, repro: Repro) -> contextlib.AbstractContextManager[WorkingCopy]:
        """Return a context that holds a copy of the repro's folder."""
        is_protected = not repro.sandbox and self._can_protect(repro.folder)
        # Repros in one folder may need different files beside it.
        script = ""
        if repro.script and repro.is_isolated:
            script = repro.script.path
        key = repro.folder, repro.inputs, repro.nearby, repro.writable, repro.sandbox, repro.is_isolated, script
        with self._lock:
            if key not in self._copies:
                # All the copies together may take half of the disk that is free.
                copies = min(self._width, os.cpu_count() or 1)
                most_bytes = shutil.disk_usage(self._cache.root).free / 2 / copies
                snapshot = Snapshot(repro, self._cache.work_dir, most_bytes, may_link=is_protected)
                if not (snapshot.is_whole or is_protected or repro.sandbox):
                    message = "the folder is too large to copy, and this system cannot keep writes from it"
                    raise InputError(message, "start in a smaller one, or name its large parts with --writable")
                self._copies[key] = WorkingCopyPool(snapshot, self._cache)
            return self._copies[key].acquire()

    def _in_place(
        self, repro: Repro, cell: Path | None, temporary: str, scratch: Path, real: tuple[str, ...]
    ) -> Workspace:
        """Return the workspace of a run in the user's folder itself, under overlays."""
        folders = self._folders_to_overlay(repro.folder, holds_folder=True)
        overlays = Overlays(folders, cell, scratch)
        repro_paths = _repro_paths(repro)
        view = OverlayView(repro.folder, repro_paths, overlays, self._originals_of(repro_paths))
        confinement = overlays.confinement(real, [repro.folder])
        return Workspace(
            view, temporary, scratch / "run", real, tuple(folders), confinement, cell_upper=overlays.cell_upper
        )

    def _around_a_copy(
        self,
        repro: Repro,
        cell: Path | None,
        working_copy: WorkingCopy,
        temporary: str,
        scratch: Path,
        real: tuple[str, ...],
    ) -> Workspace:
        """Return the workspace of a run in a copy, with all else overlaid or else read-only."""
        if working_copy.snapshot.is_whole:
            partial = ""
        elif repro.sandbox:
            partial = "left out"
        else:
            partial = "linked"
        workspace = functools.partial(Workspace, working_copy, scratch=scratch / "run", partial=partial)
        if repro.sandbox:
            return workspace(temporary, real=(*real, working_copy.root, temporary))

        if folders := self._folders_to_overlay(repro.folder, holds_folder=False):
            # A file can be renamed only within one mount, so the temporary folder must lie beside the copy.
            link = os.path.join(temporary, "t")
            os.symlink(working_copy.new_temporary_folder(), link)
            real = (*real, str(working_copy.home))
            overlays = Overlays(folders, cell, scratch)
            confinement = overlays.confinement(real)
            return workspace(
                link, real=real, overlaid=tuple(folders), confinement=confinement, cell_upper=overlays.cell_upper
            )

        real = (*real, working_copy.root, temporary)
        refusal = refusing_writes(real)
        variables: dict[str, str] = {}
        if refusal:
            variables = private_home(scratch / "run/home", os.environ)
        return workspace(temporary, real=real, confinement=refusal, variables=variables)

    def _can_protect(self, folder: str) -> bool:
        """Return whether this system can keep a run's writes from the real files."""
        return bool(self._folders_to_overlay(folder, holds_folder=False) or refusing_writes([]))

    def _folders_to_overlay(self, folder: str, *, holds_folder: bool) -> list[str]:
        """Return the folders that get an overlay, or none if a trial shows that this system mounts none."""
        if sys.platform != "linux":
            return []
        with self._lock:
            if (folder, holds_folder) not in self._overlaid:
                temporary = os.path.realpath(tempfile.gettempdir())
                folders = folders_to_overlay([folder, temporary, os.path.realpath(os.path.expanduser("~"))])
                needed = [temporary]
                if holds_folder:
                    needed.append(folder)
                if not self._can_mount(folders, needed):
                    folders = []
                self._overlaid[folder, holds_folder] = folders
            return self._overlaid[folder, holds_folder]

    def _can_mount(self, folders: Sequence[str], needed: Sequence[str]) -> bool:
        """Return whether a trial command starts with overlays on the folders, which hold the needed paths."""
        with self._cache.scratch() as scratch:
            cell = scratch / "cell"
            cell.mkdir()
            confinement = Overlays(folders, cell, scratch).confinement([str(cell)], needed)
            try:
                self._processes.run(["/bin/sh", "-c", ":"], env={}, cwd=Path("/"), confinement=confinement)
            except NotConfined:
                return False
        return True

    def _originals_of(self, paths: tuple[str, ...]) -> Originals:
        """Return the small files at those paths, as they were when this was first asked."""
        with self._lock:
            if paths not in self._originals:
                self._originals[paths] = Originals(paths)
            return self._originals[paths]


def _repro_paths(repro: Repro) -> tuple[str, ...]:
    """Return the repro's folder, after the script and the paths beside it that the repro names."""
    named = list(repro.nearby)
    if repro.script:
        named.insert(0, repro.script.path)
    absolute = [os.path.normpath(os.path.join(repro.folder, path)) for path in named]
    return (*absolute, repro.folder)
