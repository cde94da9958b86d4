"""Finding the files that a repro reads, by following what it names.

A run sees copies of these files and no others, and its result is keyed by their content. So the
rest of a large checkout costs nothing, and cannot change a result unnoticed.
"""

import glob
import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from vbisect.errors import InputError
from vbisect.model.repro import InputFile, Repro, Run
from vbisect.runs import mentions
from vbisect.runs.files import MOST_FILES, digest_of, is_report, walk

_SMALL = 1 << 20
_MOST_BYTES = 256 << 20  # in one folder that a repro merely mentions
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_SYSTEM = re.compile(r"/(dev|proc|sys|usr|etc|var)/?$|/(dev|proc|sys)/")
_NAMES_OTHERS = (".sh", ".bash", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".txt", ".xml", ".csv", "")


class Inputs:
    def __init__(self, subjects: Sequence[str], outputs: Iterable[Path]) -> None:
        self._cwd = os.getcwd()
        self._subjects = {name.replace("-", "_") for name in subjects}
        self._outputs = {os.path.abspath(path) for path in outputs}
        self._roots = [self._cwd]  # where imports and relative paths may start
        self._modules: set[str] = set()
        self._paths: set[str] = set()
        self._walked: set[str] = set()
        self._too_large: set[str] = set()
        self.files: dict[str, InputFile] = {}
        self.folders: set[str] = set()
        self.outside: set[str] = set()

    def collect(self, repro: Repro, patterns: Iterable[str]) -> None:
        program, *arguments = repro.command
        for pattern in patterns:
            for path in sorted(glob.glob(pattern, recursive=True)):
                for file in walk(path) if os.path.isdir(path) else [path]:
                    self._add_file(os.path.normpath(file), asked=not glob.has_magic(pattern))
        for word in [*([program] if os.path.dirname(program) else []), *arguments, *repro.variables.values()]:
            self._add_path(word.partition("::")[0], self._cwd, asked=True)
            self._paths.update(mentions.words(word))
            self._scan_code(word, self._cwd)
        self._modules.update(module for flag, module in itertools.pairwise(arguments) if flag in ("-m", "-p"))
        if repro.is_pytest:
            self._add_pytest_files(
                all_tests=not any(os.path.exists(w.partition("::")[0]) and w != "." for w in arguments)
            )
        self._follow()

    def missed(self, run: Run) -> list[str]:
        """Files of the user's that a failed run looked for in vain."""
        names = [name for name in set(mentions.missed_paths(f"{run.stdout}\n{run.stderr}")) if name.strip("./")]
        ours = [name for name in names if not os.path.isabs(name) and not self._is_subject(name)]
        paths = {os.path.normpath(os.path.join(root, name)) for root in self._roots for name in ours}
        return sorted(path for path in paths - self._outputs if os.path.exists(path) and not self._has(path))

    def _is_subject(self, name: str) -> bool:
        return name.partition("/")[0].removesuffix(".py").lower() in self._subjects

    def _has(self, path: str) -> bool:
        prefix = self._relative(path) + "/"
        above = (self._cwd + os.sep).startswith(path + os.sep)
        return above or any(f"{name}/".startswith(prefix) for name in (*self.files, *self.folders))

    def _follow(self) -> None:
        done: set[tuple[str, str, bool]] = set()
        while True:
            bases = [*self._roots, *sorted(self._too_large)]
            jobs = {(root, module, True) for root in self._roots for module in self._modules}
            jobs |= {(base, path, False) for base in bases for path in self._paths}
            if not jobs - done:
                return
            for base, name, is_module in sorted(jobs - done):
                (self._add_module if is_module else self._add_path)(name, base)
            done |= jobs

    def _add_module(self, module: str, root: str) -> None:
        parts = module.split(".")
        if self._is_subject(parts[0]) or not all(part.isidentifier() for part in parts):
            return
        stem = os.path.join(root, parts[0])
        for file in (f"{stem}.py", *glob.glob(glob.escape(stem) + ".*so"), f"{stem}.pyd"):
            self._add_file(file)
        if os.path.isdir(stem):
            self._add_folder(stem)
            if stem in self._too_large and parts[1:]:
                self._add_file(os.path.join(stem, "__init__.py"))
                self._add_module(".".join(parts[1:]), stem)

    def _add_path(self, name: str, base: str, *, asked: bool = False) -> None:
        if not name or "\0" in name or len(name) > 1000:
            return
        if os.path.isabs(name := os.path.expanduser(name)):
            crowded = ("/", "/tmp", tempfile.gettempdir(), os.path.expanduser("~"), self._cwd)
            if os.path.normpath(name) not in crowded and not _SYSTEM.match(name):
                self.outside.add(name)
            return
        path = os.path.normpath(os.path.join(base, name))
        if os.path.isdir(path):
            if not (self._cwd + os.sep).startswith(path + os.sep) and (asked or not self._is_subject(name)):
                self._add_folder(path)
            return
        is_pattern = "*" in name and not os.path.exists(path)
        found = glob.iglob(name, root_dir=base, recursive=True) if is_pattern else [name]
        for match in itertools.islice(found, MOST_FILES):
            file = os.path.normpath(os.path.join(base, match))
            added = self._add_file(file, asked=asked and not is_pattern)
            # A file beside the script is found even if vbisect was started from another folder.
            if added and base == self._roots[min(1, len(self._roots) - 1)] and not os.path.lexists(match):
                self._add_file(file, alias=os.path.join(self._cwd, match))
            if added and not file.endswith(".py"):  # companions, such as a model's external weights
                for companion in glob.glob(glob.escape(file) + "[._]*"):
                    self._add_file(companion)
        if not is_pattern and os.path.dirname(name) and os.path.isdir(os.path.dirname(path)):
            self.folders.add(self._relative(os.path.dirname(path)))  # it may be about to write there

    def _add_folder(self, folder: str) -> None:
        if folder in self._walked:
            return
        self._walked.add(folder)
        self.folders.add(self._relative(folder))
        files = [file for file in itertools.islice(walk(folder), MOST_FILES + 1) if os.path.isfile(file)]
        if len(files) > MOST_FILES or sum(map(os.path.getsize, files)) > _MOST_BYTES:
            self._too_large.add(folder)
            return
        for file in files:
            self._add_file(file, follow=not self._subjects & set(Path(file).relative_to(folder).parts))

    def _add_pytest_files(self, *, all_tests: bool) -> None:
        if all_tests:
            for file in walk(self._cwd):
                if re.fullmatch(r"test_.*\.py|.*_test\.py", os.path.basename(file)):
                    self._add_file(file)
        self._roots.append(os.path.join(self._cwd, "src"))
        for folder in {parent for path in [*self.files, "_"] for parent in Path(path).parents}:
            self._add_file(os.path.normpath(self._cwd / folder / "conftest.py"))
            if folder.name.lower() not in self._subjects:
                self._add_file(os.path.normpath(self._cwd / folder / "__init__.py"))
            for name in _PYTEST_SETTINGS:
                self._add_file(os.path.normpath(self._cwd / folder / name), follow=False)

    def _add_file(self, path: str, *, alias: str = "", asked: bool = False, follow: bool = True) -> bool:
        name = self._relative(alias or path)
        if name in self.files:
            return True
        if not os.path.isfile(path) or (not asked and is_report(path, self._outputs)):
            return False
        try:
            status = os.stat(path)
            content = Path(path).read_bytes() if status.st_size <= _SMALL else None
            name.encode()
        except (OSError, UnicodeError) as error:
            if asked:
                raise InputError(f"cannot read it: {error}", "check its name and permissions", ascii(name)) from None
            return False
        digest = digest_of(path) if content is None else hashlib.sha256(content).hexdigest()
        stamp = (status.st_size, status.st_mtime_ns)
        self.files[name] = InputFile(name, path, digest, stamp, bool(status.st_mode & 0o100), content)
        if follow and content and b"\0" not in content[:1000]:
            self._scan(path, content.decode("utf-8-sig", errors="replace"))
        return True

    def _scan(self, path: str, text: str) -> None:
        folder = os.path.dirname(path)
        if path.endswith(".py") or re.match(r"#!.*python", text):
            self._scan_code(text, folder)
            while os.path.exists(os.path.join(folder, "__init__.py")) and folder not in self._roots:
                self._roots.append(folder)
                folder = os.path.dirname(folder)
        elif os.path.splitext(path)[1] in _NAMES_OTHERS and len(text) < 1 << 16:
            self._paths.update(word for word in mentions.words(text) if re.search(r"[\w*][./][\w*]", word))
            if not text.startswith("#!") and not path.endswith("sh"):
                return
            self._scan_code(text, folder)
        else:
            return
        if folder not in self._roots:
            self._roots.append(folder)

    def _scan_code(self, source: str, folder: str) -> None:
        self._paths.update(mentions.paths_in_code(source))
        for module in mentions.modules_in_code(source):
            if dots := len(module) - len(module.lstrip(".")):
                self._add_module(module[dots:], os.path.normpath(os.path.join(folder, *[".."] * (dots - 1))))
            else:
                self._modules.add(module)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._cwd).replace(os.sep, "/")
