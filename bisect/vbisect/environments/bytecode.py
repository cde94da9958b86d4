"""Bytecode, compiled once per source file and interpreter, and linked into every installed package that has that file.

Compiling it anew is most of the cost of a new cell. The store is keyed by the source's very content,
so one release can never run another's code, and neighbouring releases share what did not change.
"""

import contextlib
import hashlib
import math
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from vbisect.environments.integrity import BYTECODE_FOLDER, STAMP_TIME, Manifest, source_of
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.system.cache import Cache
from vbisect.system.processes import Processes
from vbisect.system.threads import cores, parallel
from vbisect.system.variables import tool_variables

# `xmlrpc` goes last, which shows that the rest is done.
_NOT_WORTH_COMPILING = ("site-packages", "test", "idlelib", "lib2to3", "turtledemo", "xmlrpc")
_SOURCES_PER_PROCESS = 40  # fewer are not worth the start of another


def link_in(store: Path, tree: str, modules: Iterable[str], manifest: Manifest) -> list[str]:
    """Link stored bytecode into a package's tree and enter it in the manifest. Return the paths of the new files.

    `store` is that of the package's interpreter. It has a folder for each top-level module.
    """
    linked = []
    made_folders = set()
    for module in modules:
        try:
            stored_names = set(os.listdir(store / module))
        except FileNotFoundError:
            continue
        # The store may have bytecode of one path for several contents of its source.
        stored_paths = {name.rpartition("@")[0].replace("%", os.sep) for name in stored_names}
        for path in stored_paths:
            if path in manifest or source_of(path) not in manifest:
                continue
            with contextlib.suppress(OSError):
                name = _stored_name(tree, path)
                if name not in stored_names:
                    continue
                # This runs for every file, and strings are quicker to join than paths.
                stored_file = f"{store}{os.sep}{module}{os.sep}{name}"
                target = f"{tree}{os.sep}{path}"
                status = os.stat(stored_file)
                if status.st_mtime != STAMP_TIME:  # something has written to it
                    os.unlink(stored_file)
                    continue
                folder = os.path.dirname(target)
                if folder not in made_folders:
                    made_folders.add(folder)
                    os.makedirs(folder, exist_ok=True)
                os.link(stored_file, target)
                manifest[path] = (status.st_mode, status.st_size)
                linked.append(path)
    return linked


def add_to_store(store: Path, tree: str, compiled: Iterable[str]) -> None:
    """Link bytecode files of a package's tree into the store, for other copies and releases to use."""
    made_folders = set()
    for path in compiled:
        within_site = path.partition(f"site-packages{os.sep}")[2].removeprefix(BYTECODE_FOLDER + os.sep)
        if not within_site or "%" in path:
            continue
        module = within_site.partition(os.sep)[0].partition(".")[0]
        folder = f"{store}{os.sep}{module}"
        with contextlib.suppress(OSError):
            if folder not in made_folders:
                made_folders.add(folder)
                os.makedirs(folder, exist_ok=True)
            os.link(f"{tree}{os.sep}{path}", f"{folder}{os.sep}{_stored_name(tree, path)}")


def uncompiled(paths: Collection[str], manifest: Manifest) -> list[str]:
    """Return those of the paths that are a package's source files, with no bytecode."""
    sources = {path for path in paths if path in manifest and path.endswith(".py")}
    if not sources:
        return []
    done = {source_of(path) for path in manifest if path.endswith(".pyc")}
    return sorted(sources - done)


def compile_sources(sources: Sequence[Path], python: Interpreter, processes: Processes, cache: Cache) -> None:
    """Write the bytecode of source files, or of all in a folder, beside them."""

    def compile_share(share: Sequence[Path]) -> None:
        """Compile some of the sources in one process."""
        with cache.scratch() as scratch:
            (scratch / "list").write_bytes(b"\n".join(map(os.fsencode, share)))
            # With no `site`, none of the packages' code runs.
            command = [python.path, "-E", "-S", "-m", "compileall", "-q", "-i", "list"]
            processes.run(command, env=tool_variables(), cwd=scratch)

    count = min(cores(), math.ceil(len(sources) / _SOURCES_PER_PROCESS))
    parallel(compile_share, [sources[first::count] for first in range(count)])


def compile_library(python: Interpreter, processes: Processes, cache: Cache) -> None:
    """Compile a standard library that came without bytecode, as uv's do. No run could keep what it compiled of it."""
    for package in Path(python.path).parent.parent.glob(f"lib/python{python.short_version}*/xmlrpc"):
        library = package.parent
        if (package / "__pycache__").exists() or not os.access(library, os.W_OK):
            continue
        with cache.lock(f"library-{fingerprint(python.path)}"):
            if not (package / "__pycache__").exists():
                entries = [entry for entry in sorted(library.iterdir()) if entry.name not in _NOT_WORTH_COMPILING]
                compile_sources(entries, python, processes, cache)
                compile_sources([package], python, processes, cache)


def _stored_name(tree: str, path: str) -> str:
    """Return a bytecode file's name in the store: its path with % for separators, @, and a hash of its source."""
    with open(f"{tree}{os.sep}{source_of(path)}", "rb", buffering=0) as source:
        digest = hashlib.sha256(source.read()).hexdigest()[:24]
    return f"{path.replace(os.sep, '%')}@{digest}"
