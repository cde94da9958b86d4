"""Packages that come from a file, a folder or a repository rather than from an index."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from vbisect.errors import InputError
from vbisect.index.config import local_path
from vbisect.lab import Lab
from vbisect.model.environment import Hole, Unavailable, Wheel
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import File
from vbisect.redaction import anonymize, hide_login, without_login
from vbisect.runs.files import digest_of, is_report, walk
from vbisect.system.cache import write_atomically
from vbisect.system.git import Git, Repository

_BUILD_LEFTOVERS = re.compile(r"(build|dist)[/\\]|(.*[/\\])?[^/\\]+\.egg-info[/\\]")


def wheels_for(lab: Lab, sources: Sequence[str], python: Interpreter) -> tuple[Wheel, ...]:
    """Of sources that every cell needs, so that nothing can run without them."""
    try:
        return tuple(wheel_of(lab, source, python) for source in sources)
    except Unavailable as trouble:
        raise InputError(trouble.hole.reason, "it must install on every Python of the matrix") from None


def wheel_of(lab: Lab, source: str, python: Interpreter) -> Wheel:
    """Identified by its content, so that an edited checkout is built and run again."""
    source, _, extras = source.removesuffix("]").rpartition("[") if source.endswith("]") else (source, "", "")
    path = local_path(source) or Path(source)
    if "://" in source and not source.startswith("file:"):
        hide_login(source)
    if repository := re.fullmatch(r"git\+(.+?://(?:[^/@]*@)?[^@#]+)(?:@([^#]+))?(?:#(.*))?", source):
        url, reference, fragment = repository.groups()
        clone = Repository(Git(lab.processes), lab.cache, url, offline=lab.catalog.indexes.offline)
        folder = re.search(r"subdirectory=([^&]+)", fragment or "")
        wheel = commit_wheel(lab, clone, clone.commit(reference or "HEAD"), python, folder[1] if folder else "")
    elif path.is_dir():
        wheel = _folder_wheel(lab, path, python)
    else:
        if not path.exists():
            name = unquote(urlsplit(source).path).rpartition("/")[2]
            path = lab.catalog.download(File(name, source, os.urandom(8).hex()))
        wheel = _file_wheel(lab, path, python)
    origin = anonymize(source) if "://" in source else os.path.join(".", os.path.relpath(path))
    return Wheel(wheel.name, wheel.version, wheel.path, wheel.digest, origin, tuple(filter(None, extras.split(","))))


def commit_wheel(lab: Lab, repository: Repository, commit: str, python: Interpreter, folder: str = "") -> Wheel:
    digest = fingerprint(commit, folder)

    def fetch(scratch: Path) -> Path:
        return repository.check_out(commit, scratch / "tree") / folder

    built = lab.machine.builder.build(f"commit {commit[:10]}", digest, fetch, python, repository.date(commit))
    return _described(built, digest, f"git+{without_login(repository.url)}@{commit}")


def _file_wheel(lab: Lab, path: Path, python: Interpreter) -> Wheel:
    digest = digest_of(str(path))
    if path.suffix != ".whl":
        return _described(lab.machine.builder.build(path.name, digest, lambda _: path.resolve(), python, None), digest)
    copy = lab.cache.wheels / fingerprint(digest) / path.name
    wheel = _described(copy, digest)
    if not python.tag_ranks.keys() & File(path.name, "", "").tags:
        raise Unavailable(
            Hole("uninstallable", f"{path.name} is not for Python {python.short_version} on {python.platform}")
        )
    if not copy.exists():
        from zipfile import is_zipfile

        if not is_zipfile(path):
            raise InputError("it is not a wheel", "build or download it again", str(path))
        write_atomically(copy, path.read_bytes())
    return wheel


def _folder_wheel(lab: Lab, folder: Path, python: Interpreter) -> Wheel:
    if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise InputError("it has no pyproject.toml or setup.py", "name the project's top folder", str(folder))
    git = Git(lab.processes)
    listed = git.work_tree_files(folder)
    if listed is None:
        found = (os.path.relpath(file, folder) for file in walk(str(folder)))
        listed = list(itertools.filterfalse(_BUILD_LEFTOVERS.match, found))
    names = sorted(
        name for name in listed if (folder / name).is_file() and not is_report(folder / name, lab.options.outputs)
    )
    digest = fingerprint([(ascii(name), digest_of(str(folder / name))) for name in names])

    def fetch(scratch: Path) -> Path:
        # A copy, because a build writes into its tree; with the history, which may give it its version.
        tree = git.borrow_history(folder, scratch / "tree")
        for name in names:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / name, tree / name)
        return tree

    return _described(lab.machine.builder.build(folder.resolve().name, digest, fetch, python, None), digest)


def _described(path: Path, digest: str, origin: str = "") -> Wheel:
    try:
        name, version, _, _ = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        raise InputError(f"`{path.name}` is not the name of a wheel", "keep the name that the build gave it") from None
    return Wheel(name, str(version), str(path), digest, origin)
