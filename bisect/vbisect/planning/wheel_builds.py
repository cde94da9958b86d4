"""The wheel of one file, folder or commit. Each is known by its content, so an edited checkout is built again."""

import itertools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from vbisect.environments.builds import Builder
from vbisect.errors import InputError
from vbisect.execution.runs.files import digest_of, is_report, walk
from vbisect.index.catalog import Catalog
from vbisect.index.indexes import local_path
from vbisect.model.environment import Hole, Wheel
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import File
from vbisect.redaction import without_login
from vbisect.system.archives import unpacked_folder
from vbisect.system.cache import Cache, write_atomically
from vbisect.system.git import Git
from vbisect.system.repository import Repository

WHOLE_CHECKOUT = "whole"  # in the key of a build whose checkout was seen to have all its files
_MOST_LINKED_FILES = 100_000
_SUBDIRECTORY = re.compile(r"[#&]subdirectory=([^&]+)")
# What an earlier build by hand left, such as build/lib/x.py or src/x.egg-info/PKG-INFO.
_BUILD_LEFTOVERS = re.compile(r"(build|dist)[/\\]|(.*[/\\])?[^/\\]+\.egg-info[/\\]")


class WheelBuilds:
    """Builds sources into wheels in the cache. A build that fails gives a Hole."""

    def __init__(self, builder: Builder, catalog: Catalog, cache: Cache, git: Git, outputs: Sequence[Path]) -> None:
        """`outputs` are the reports about to be written, which are no part of a folder."""
        self._builder = builder
        self._catalog = catalog
        self._cache = cache
        self._git = git
        self._outputs = outputs

    def of_archive(self, source: str, python: Interpreter) -> Wheel | Hole:
        """Return the wheel of a wheel file or a source archive, which is downloaded if it is at a URL."""
        path = local_path(source) or Path(source)
        if is_remote(source):
            name = unquote(urlsplit(source).path).rpartition("/")[2]
            path = self._catalog.download(File(name, source, os.urandom(8).hex()))
        elif not path.exists():
            raise InputError(f"there is nothing at `{path}`", "put it there, or mend the source that names it")
        if subdirectory := _SUBDIRECTORY.search(source):
            return self._of_subdirectory(path, unquote(subdirectory[1]), python)
        if path.suffix == ".whl":
            return self._of_wheel_file(path, python)
        digest = digest_of(str(path))
        built = self._builder.build(path.name, digest, lambda _: path.resolve(), python, None)
        return _described(built, digest)

    def of_folder(self, folder: Path, python: Interpreter) -> Wheel | Hole:
        """Return the wheel of the project in a folder, as its files are now."""
        if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise InputError("it has no pyproject.toml or setup.py", "name the project's top folder", str(folder))
        names = self._project_files(folder)
        digest = fingerprint([(ascii(name), digest_of(str(folder / name))) for name in names])

        def copy(scratch: Path) -> Path:
            """Return a copy, since a build writes into its tree; with the history, which may give it its version."""
            tree = self._git.clone_without_checkout(folder, scratch / "tree")
            for name in names:
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(folder / name, tree / name)
            return tree

        built = self._builder.build(folder.resolve().name, digest, copy, python, None)
        return _described(built, digest)

    def of_commit(self, repository: Repository, commit: str, python: Interpreter, folder: str) -> Wheel | Hole:
        """Return the wheel of the project in one folder of a commit."""
        digest = fingerprint(commit, folder, WHOLE_CHECKOUT)

        def check_out(scratch: Path) -> Path:
            """Return the project's folder in a new checkout."""
            return repository.check_out(commit, scratch / "tree") / folder

        built = self._builder.build(f"commit {commit[:10]}", digest, check_out, python, repository.date(commit))
        return _described(built, digest, f"git+{without_login(repository.url)}@{commit}")

    def _of_wheel_file(self, path: Path, python: Interpreter) -> Wheel | Hole:
        """Return a copy of a wheel in the cache, where it cannot change during the search."""
        digest = digest_of(str(path))
        copy = self._cache.wheels / fingerprint(digest) / path.name
        wheel = _described(copy, digest)
        if not python.tag_ranks.keys() & File(path.name, "", "").tags:
            return Hole("uninstallable", f"{path.name} is not for Python {python.short_version} on {python.platform}")
        if not copy.exists():
            from zipfile import is_zipfile

            if not is_zipfile(path):
                raise InputError("it is not a wheel", "build or download it again", str(path))
            write_atomically(copy, path.read_bytes())
        return wheel

    def _of_subdirectory(self, archive: Path, folder: str, python: Interpreter) -> Wheel | Hole:
        """Return the wheel of the project in one folder of an archive."""
        digest = fingerprint(digest_of(str(archive)), folder)

        def unpack(scratch: Path) -> Path:
            """Return the project's folder in the unpacked archive."""
            return unpacked_folder(archive, folder, scratch / "tree")

        built = self._builder.build(archive.name, digest, unpack, python, None)
        return _described(built, digest)

    def _project_files(self, folder: Path) -> list[str]:
        """Return the relative paths of the files that a build of the folder gets."""
        names = self._git.work_tree_files(folder)
        if names is None:
            names = [os.path.relpath(file, folder) for file in walk(str(folder), with_linked_folders=True)]
            names = [name for name in names if not _BUILD_LEFTOVERS.match(name)]
        files = []
        for name in names:
            if (folder / name).is_file():
                files.append(name)
            elif (folder / name).is_symlink():  # to a folder, which a build by hand follows
                files += [os.path.relpath(file, folder) for file in _files_behind(folder / name)]
        return sorted(name for name in files if not is_report(folder / name, self._outputs))


def _files_behind(link: Path) -> list[str]:
    """Return the files in the folder that a link leads to, by their paths through it. A way back up leads to none."""
    if not link.is_dir() or link.parent.resolve().is_relative_to(link.resolve()):
        return []
    return [file for file in itertools.islice(walk(str(link)), _MOST_LINKED_FILES) if os.path.isfile(file)]


def is_remote(source: str) -> bool:
    """Return whether a source is at a URL, and not on this machine."""
    return "://" in source and not source.startswith("file:")


def name_and_version(wheel: str) -> tuple[str, str]:
    """Return the package and the version in the name of a wheel file."""
    try:
        name, version, _, _ = parse_wheel_filename(wheel)
    except InvalidWheelFilename:
        raise InputError(f"`{wheel}` is not the name of a wheel", "keep the name that the build gave it") from None
    return name, str(version)


def _described(path: Path | Hole, digest: str, origin: str = "") -> Wheel | Hole:
    """Return the wheel at a path that a build gave, or the hole that it gave instead."""
    if isinstance(path, Hole):
        return path
    name, version = name_and_version(path.name)
    return Wheel(name, version, str(path), digest, origin)
