"""git, on clones of our own: the user's work tree is only ever read."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from packaging.version import InvalidVersion, Version

from vbisect.errors import InputError, MachineError
from vbisect.model.fingerprint import fingerprint
from vbisect.redaction import hide_login, without_login
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.processes import Finished, Processes
from vbisect.system.shell import tool_variables


class Git:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    def attempt(self, folder: Path, *arguments: str | Path) -> Finished:
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        try:
            command = ["git", "-c", f"core.hooksPath={os.devnull}", "-C", folder, *arguments]
            return self._processes.run(command, env=tool_variables() | quiet)
        except FileNotFoundError:
            return Finished(127, 0, "", "", "git is not installed")

    def __call__(self, folder: Path, *arguments: str | Path) -> str:
        result = self.attempt(folder, *arguments)
        if result.status:
            raise MachineError(
                f"git {arguments[0]} failed:\n{result.tail()}", "check the repository's address and login"
            )
        return result.stdout.strip()

    def work_tree_files(self, folder: Path) -> list[str] | None:
        """Tracked files, and others that are not ignored. None unless git tracks the folder."""
        tracked = self.attempt(folder, "ls-files", "-z", "--recurse-submodules")
        if tracked.status or not tracked.stdout:
            return None
        others = self(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        built = re.compile(r"__pycache__/|\.egg-info/|^(build|dist|\.venv)/")
        return [name for name in tracked.stdout.split("\0") + [n for n in others if not built.search(n)] if name]

    def file_at(self, folder: Path, revision: str, path: str, scratch: Path) -> bytes | None:
        """A path may start at the folder or at the top of its repository."""
        for spelling in (f"./{path}", path):
            found = self.attempt(
                folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}:{spelling}"
            )
            if found.status == 0:
                # Through a file, since captured output is text, and a lock may be in UTF-16.
                place = self(folder, "rev-parse", "--absolute-git-dir")
                unpacked = self.attempt(scratch, f"--git-dir={place}", "unpack-file", found.stdout.strip())
                return None if unpacked.status else (scratch / unpacked.stdout.strip()).read_bytes()
        return None

    def borrow_history(self, folder: Path, target: Path) -> Path:
        """An empty work tree with the folder's history, if it has one. Returns its counterpart there."""
        place = self.attempt(folder, "rev-parse", "--show-toplevel", "--show-prefix")
        if place.status or self.work_tree_files(folder) is None:
            return target
        top, _, prefix = place.stdout.rstrip("\n").partition("\n")
        self(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", top, target)
        self.attempt(target, "reset", "--quiet")
        return target / prefix


class Repository:
    """A mirror, in the cache, of a repository's branches and tags."""

    def __init__(self, git: Git, cache: Cache, location: str, *, offline: bool = False) -> None:
        is_local = os.path.isdir(location)
        if not is_local and not re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", location):
            raise InputError(f"`{location}` is neither a folder nor a URL", "name a git repository")
        self._git = git
        hide_login(location)
        self.location = os.path.abspath(location) if is_local else location
        self.url = Path(self.location).as_uri() if is_local else location
        if is_local:
            found = git.attempt(Path(location), "rev-parse", "--absolute-git-dir")
            if found.status:
                raise InputError(f"`{location}` is not a git repository: {found.tail(1)}", "name a clone, or a URL")
            # Read in place, so that references such as `HEAD~3` and `origin/main` mean what they do there.
            self._path = Path(found.stdout.strip())
            return
        self._path = cache.repositories / fingerprint(without_login(location))
        with cache.lock(f"repository-{self._path.name}"):
            if not (self._path / "HEAD").exists():
                remove_tree(self._path)
                self._path.mkdir(parents=True)
                git(self._path, "init", "--quiet", "--bare")
            if not offline:  # by URL, so that no login is written into the mirror's settings
                wanted = ("+HEAD:refs/heads/vbisect-head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                git(self._path, "fetch", "--quiet", "--no-write-fetch-head", "--", location, *wanted)
                git(self._path, "symbolic-ref", "HEAD", "refs/heads/vbisect-head")

    def commit(self, reference: str) -> str:
        """The full hash of a reference, or of the tag of a version."""
        for name in (reference, *self._tags_of(reference)):
            found = self._git.attempt(
                self._path, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
            )
            if found.status == 0:
                return found.stdout.strip()
        tags = self._git(self._path, "tag", "--sort=-creatordate").split()[:5]
        hint = f"its newest tags are {', '.join(tags)}" if tags else "it has no tags; give a commit's hash"
        raise InputError(f"the repository has no commit, branch or tag for `{reference}`", hint)

    def date(self, commit: str) -> datetime:
        return datetime.fromtimestamp(int(self._git(self._path, "show", "-s", "--format=%ct", commit)), UTC)

    def subject(self, commit: str) -> str:
        return self._git(self._path, "show", "-s", "--format=%s", commit)

    def parents(self, commit: str) -> list[str]:
        return self._git(self._path, "show", "-s", "--format=%P", commit).split()

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git.attempt(self._path, "merge-base", one, other).stdout.strip() or None

    def first_release_with(self, commit: str) -> Version | None:
        versions = map(_version_in, self._git(self._path, "tag", "--contains", commit).split())
        return min((version for version in versions if version and not version.is_prerelease), default=None)

    def line(self, ancestor: str, descendant: str) -> list[str]:
        """Commits from one to the other, each a parent of the next, keeping to first parents where it can."""
        rows = self._git(self._path, "rev-list", "--ancestry-path", "--parents", f"{ancestor}..{descendant}")
        parents = {commit: rest for commit, *rest in map(str.split, rows.splitlines())}
        line = [descendant]
        while line[-1] != ancestor:
            line.append(next(parent for parent in parents[line[-1]] if parent in parents or parent == ancestor))
        return line[::-1]

    def check_out(self, commit: str, target: Path) -> Path:
        self._git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", self._path, target)
        self._git(target, "checkout", "--quiet", "--detach", commit)
        if (target / ".gitmodules").exists():
            upstream = self._git.attempt(self._path, "config", "remote.origin.url").stdout.strip()
            self._git(target, "remote", "set-url", "origin", upstream or self.location)
            self._git(target, "submodule", "update", "--quiet", "--init", "--recursive")
        return target

    def _tags_of(self, reference: str) -> list[str]:
        wanted = _version_in(reference) if re.match(r"v?\d+\.", reference) else None
        tags = self._git(self._path, "tag").split() if wanted else []
        return [f"refs/tags/{tag}" for tag in sorted(tags, key=len) if _version_in(tag) == wanted]


def _version_in(tag: str) -> Version | None:
    try:
        return Version(re.sub(r"^(?:.*[/@]|.*?[A-Za-z][-_](?=v?\d))?\D*", "", tag).replace("_", "."))
    except InvalidVersion:
        return None
