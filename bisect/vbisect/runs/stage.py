"""A run's working folder: fresh copies of the repro's files, laid out as the user has them."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from vbisect.errors import InputError
from vbisect.model.repro import InputFile, Repro


def stage(repro: Repro, root: Path, modules: Collection[str], tree: str = "") -> Path:
    """Returns the working folder. Local code that would be imported in place of `modules` stays away."""
    folder = root.joinpath(*repro.parents)
    if tree:
        shutil.copytree(tree, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    for name in (".", *repro.folders):
        (folder / name).mkdir(parents=True, exist_ok=True)
    paths = {file.path for file in repro.files}
    named = {os.path.normpath(word.partition("::")[0]) for word in repro.command}
    for file in repro.files:
        if tree and _is_the_commits(file, repro, folder):
            continue
        if (module := _shadowed(file.path, paths, modules)) and os.path.normpath(file.path) not in named:
            continue
        if module == PurePosixPath(file.path).stem:
            raise InputError(f"it would be imported in place of the package `{module}`", "rename it", file.path)
        _copy(file, Path(os.path.normpath(folder / file.path)))
    return folder


def _is_the_commits(file: InputFile, repro: Repro, folder: Path) -> bool:
    """In a built checkout, the user's own build must not stand in. Only the repro's script always does."""
    if file is repro.script or (repro.command[0] in ("sh", "bash") and file.path in repro.command[1:2]):
        return False
    return os.path.lexists(folder / file.path) or (file.executable and not (file.content or b"").startswith(b"#!"))


def _shadowed(path: str, paths: set[str], modules: Collection[str]) -> str | None:
    file = PurePosixPath(path)
    if file.suffix not in (".py", ".pyc", ".so", ".pyd"):
        return None
    for depth, part in enumerate(file.parts):
        parent, module = PurePosixPath(*file.parts[:depth]), part.partition(".")[0]
        # Some wheels ship their tests at the top level; the user's own are no stand-in for those.
        if module in modules and module not in ("test", "tests", "conftest"):
            is_on_path = parent.name in ("", "src")  # where even a folder with no __init__.py is imported
            importable = is_on_path or part == file.name or str(parent / part / "__init__.py") in paths
            if importable and (parent.name in ("", "..") or str(parent / "__init__.py") not in paths):
                return module
    return None


def _copy(file: InputFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if file.content is not None:
        target.write_bytes(file.content)
    else:
        shutil.copyfile(file.source, target)
        status = os.stat(file.source)
        if (status.st_size, status.st_mtime_ns) != file.stamp:
            raise InputError("it changed during the search", "run the command again", file.path)
    if file.executable:
        target.chmod(0o755)
