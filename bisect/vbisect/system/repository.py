"""The history of a repository, and checkouts of it. One at a URL is mirrored in the cache."""

import functools
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from packaging.version import Version

from vbisect.errors import InputError, MachineError
from vbisect.model.fingerprint import fingerprint
from vbisect.redaction import hide_login, without_login
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.git import Git
from vbisect.system.tags import VersionTag, package_prefixes, parse_tag

# The start of `https://host/path`, `git+ssh://host/path` or `git@host:path`.
_URL = re.compile(r"[\w+]+://|[\w.-]+@[\w.-]+:")
# As in `name = "core"`, `name = core` and `setup(name='core')`.
_PROJECT_NAME = re.compile(r"""\bname *= *["']?([\w.-]+)""")
# The start of `1.2` or `v1.2`.
_VERSION_START = re.compile(r"v?\d+\.")
# For `git grep`: a line such as `[tool.uv.sources]` or `[[tool.poetry.source]]`.
_UV_OR_POETRY_SETTING = r"^[[:space:]]*\[*tool\.(uv|poetry)"
_MIRRORED_REFS = ("+HEAD:refs/heads/vbisect-head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class Repository:
    """A git repository, in a folder or at a URL. The user's own is only ever read."""

    def __init__(self, git: Git, cache: Cache, location: str, *, offline: bool = False, folder: str = "") -> None:
        """`folder` is that of the package, if the repository has several."""
        is_local = os.path.isdir(location)
        if not is_local and not _URL.match(location):
            raise InputError(f"`{location}` is neither a folder nor a URL", "name a git repository")
        self._git = git
        self._offline = offline
        self._folder = folder
        hide_login(location)
        if is_local:
            self.location = os.path.abspath(location)
            self.url = Path(self.location).as_uri()
            # Read in place, so that references such as `HEAD~3` and `origin/main` mean what they do there.
            self._git_dir = self._find_git_dir(location)
        else:
            self.location = location
            self.url = location
            self._git_dir = self._mirror(location, cache)

    def commit(self, reference: str) -> str:
        """Return the full hash of a reference, or of the tag of a version. Raises InputError if there is neither."""
        for name in self._names_to_try(reference):
            result = self._git.attempt(
                self._git_dir, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
            )
            if result.status == 0:
                return result.stdout.strip()
        hint = "it has no tags; give a commit's hash"
        if newest_tags := self._git(self._git_dir, "tag", "--sort=-creatordate").split()[:5]:
            hint = f"its newest tags are {', '.join(newest_tags)}"
        raise InputError(f"the repository has no commit, branch or tag for `{reference}`", hint)

    def date(self, commit: str) -> datetime:
        """Return when the commit was committed."""
        seconds = int(self._git(self._git_dir, "show", "-s", "--format=%ct", commit))
        return datetime.fromtimestamp(seconds, UTC)

    def subject(self, commit: str) -> str:
        """Return the subject line of the commit's message."""
        return self._git(self._git_dir, "show", "-s", "--format=%s", commit)

    def parents(self, commit: str) -> list[str]:
        """Return the hashes of the commit's parents, the first parent first."""
        return self._git(self._git_dir, "show", "-s", "--format=%P", commit).split()

    def merge_base(self, one: str, other: str) -> str | None:
        """Return the nearest common ancestor of two commits, or None if they have none."""
        return self._git.attempt(self._git_dir, "merge-base", one, other).stdout.strip() or None

    def first_release_with(self, commit: str) -> Version | None:
        """Return the lowest final version of the package whose tag contains the commit, or None if there is none."""
        tags = self._git(self._git_dir, "tag", "--contains", commit).split()
        package_tags = self._package_tags
        versions = [package_tags[tag] for tag in tags if tag in package_tags]
        final_versions = [version for version in versions if not version.is_prerelease]
        return min(final_versions, default=None)

    def commits_between(self, ancestor: str, descendant: str) -> list[str]:
        """Return commits from one to the other, each a parent of the next, keeping to first parents where it can."""
        rows = self._git(self._git_dir, "rev-list", "--ancestry-path", "--parents", f"{ancestor}..{descendant}")
        parents_of = {}
        for row in rows.splitlines():
            commit, *parents = row.split()
            parents_of[commit] = parents

        commit = descendant
        line = [commit]
        while commit != ancestor:
            commit = next(parent for parent in parents_of[commit] if parent in parents_of or parent == ancestor)
            line.append(commit)
        line.reverse()
        return line

    def commits_changing(self, text: str, path: str, ancestor: str, descendant: str) -> list[str]:
        """Return the first-parent commits between two that add or remove a text, in a file whose path ends so."""
        arguments = ["log", "--first-parent", "--format=%H", "--no-patch", f"-S{text}", f"{ancestor}..{descendant}"]
        return self._git.attempt(self._git_dir, *arguments, "--", f"*{path}").stdout.split()

    def project_files(self, commit: str) -> dict[str, str]:
        """Return the text of each pyproject.toml by its path; or nothing, if none has settings of uv or Poetry."""
        grep = self._git.attempt(self._git_dir, "grep", "-qE", _UV_OR_POETRY_SETTING, commit, "--", "*pyproject.toml")
        if grep.status == 1:
            return {}
        texts = {}
        for path in self._git(self._git_dir, "ls-tree", "-r", "-z", "--name-only", commit).split("\0"):
            parts = path.split("/")
            if parts[-1] == "pyproject.toml" and ".." not in parts:
                texts[path] = self._git(self._git_dir, "show", f"{commit}:{path}")
        return texts

    def check_out(self, commit: str, target: Path) -> Path:
        """Make `target` a clone that has the commit checked out, with its submodules, and return it."""
        upstream = self._setting("remote.origin.url")
        self._git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", self._git_dir, target)
        self._git(target, "remote", "set-url", "origin", upstream or self.location)
        is_partial = bool(self._setting("remote.origin.promisor") or self._setting("extensions.partialclone"))
        if is_partial and not self._offline:  # what it lacks is fetched into our clone, not into the user's
            self._git(target, "config", "remote.origin.promisor", "true")
        result = self._git.attempt(target, "checkout", "--quiet", "--detach", commit)
        # git exits 0 even where it could not write files.
        if result.status or self._git(target, "ls-files", "--deleted"):
            hint = "try `git fsck`"
            if is_partial:
                hint = "a partial clone needs its server, or `git fetch --refetch --no-filter`"
            raise MachineError(f"git cannot check out all of {commit[:10]}:\n{result.tail(3)}", hint)
        self._add_submodules(target, self._git_dir)
        return target

    def _find_git_dir(self, folder: str) -> Path:
        """Return the git folder of a local repository."""
        result = self._git.attempt(Path(folder), "rev-parse", "--absolute-git-dir")
        if result.status:
            raise InputError(f"`{folder}` is not a git repository: {result.tail(1)}", "name a clone, or a URL")
        return Path(result.stdout.strip())

    def _mirror(self, url: str, cache: Cache) -> Path:
        """Return the cache's bare mirror of a repository, which is brought up to date unless we are offline."""
        mirror = cache.repositories / fingerprint(without_login(url))
        with cache.lock(f"repository-{mirror.name}"):
            if not (mirror / "HEAD").exists():
                remove_tree(mirror)
                mirror.mkdir(parents=True)
                self._git(mirror, "init", "--quiet", "--bare")
            if not self._offline:  # by URL, so that no login is written into the mirror's settings
                self._git(mirror, "fetch", "--quiet", "--no-write-fetch-head", "--", url, *_MIRRORED_REFS)
                self._git(mirror, "symbolic-ref", "HEAD", "refs/heads/vbisect-head")
        return mirror

    def _add_submodules(self, tree: Path, origin: Path) -> None:
        """Check out a tree's submodules, and theirs: from the git folder `origin` where that has the commit."""
        for name, path in self._submodules(tree):
            local_copy = origin / "modules" / name
            update = ("submodule", "update", "--quiet", "--init", "--", path)
            from_local_copy = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={local_copy}")
            if not local_copy.is_dir() or self._git.attempt(tree, *from_local_copy, *update).status:
                if self._offline:
                    raise MachineError(f"the submodule {path} is not in the local copy", "run once without --offline")
                remove_tree(tree / path)
                remove_tree(Path(self._git(tree, "rev-parse", "--absolute-git-dir"), "modules", name))
                self._git(tree, *update)
            self._add_submodules(tree / path, local_copy)

    def _submodules(self, tree: Path) -> Iterator[tuple[str, str]]:
        """Yield the name and the path of each submodule that .gitmodules lists and the tree has."""
        listing = self._git.attempt(
            tree, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"
        )
        for entry in listing.stdout.split("\0"):
            if not entry:
                continue
            key, _, path = entry.partition("\n")
            name = key.removeprefix("submodule.").removesuffix(".path")
            if self._git(tree, "ls-files", "--", path):
                yield name, path

    def _setting(self, key: str) -> str:
        """Return a value of the repository's git config, or ""."""
        return self._git.attempt(self._git_dir, "config", key).stdout.strip()

    @functools.cached_property
    def _version_tags(self) -> dict[str, VersionTag]:
        """Return the tags that have a version, by name."""
        tags = {}
        for name in self._git(self._git_dir, "tag").split():
            if tag := parse_tag(name):
                tags[name] = tag
        return tags

    @functools.cached_property
    def _package_tags(self) -> dict[str, Version]:
        """Return the version of each tag by name, less the tags of the repository's other packages."""
        declared_names = self._declared_names()
        all_prefixes = {tag.prefix for tag in self._version_tags.values()}
        prefixes = package_prefixes(all_prefixes, declared_names, self._folder)
        return {name: tag.version for name, tag in self._version_tags.items() if tag.prefix in prefixes}

    def _declared_names(self) -> list[str]:
        """Return the name that each of the package's settings files gives it at HEAD."""
        folder_prefix = ""
        if self._folder:
            folder_prefix = f"{self._folder.strip('/')}/"
        names = []
        for file in ("pyproject.toml", "setup.cfg", "setup.py"):
            text = self._git.attempt(self._git_dir, "show", f"HEAD:{folder_prefix}{file}").stdout
            if match := _PROJECT_NAME.search(text):
                names.append(match[1])
        return names

    def _names_to_try(self, reference: str) -> Iterator[str]:
        """Yield the reference and then, if it is a version, the package's tags of that version, shortest first."""
        yield reference
        wanted = parse_tag(reference)
        if not wanted or not _VERSION_START.match(reference):
            return
        same_version = [name for name, tag in self._version_tags.items() if tag.version == wanted.version]
        same_version.sort(key=len)
        of_the_package = [name for name in same_version if name in self._package_tags]
        if same_version and not of_the_package:
            hint = f"name the tag, if it is {' or '.join(same_version[:5])}"
            raise InputError(f"`{reference}` may be another package's version", hint)
        for name in of_the_package:
            yield f"refs/tags/{name}"
