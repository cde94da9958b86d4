"""The answers that a run got from the user's files and variables. While they stay the same, the run holds.

A fact's key is a letter and a name, which is relative to the user's folder if the run reached it that way:
r content, l listing, g what a glob matches, e existence, s size and time, i existence as a module,
x the command on PATH, v a variable, n the names of all files, t the sizes and times of all files.
"""

import fnmatch
import os
import re
import shutil
from collections.abc import Iterable, Mapping

from vbisect.errors import InputError
from vbisect.model.fingerprint import fingerprint
from vbisect.runs.files import digest_of, is_report
from vbisect.runs.snapshot import Snapshot, Stamp
from vbisect.system.cache import STORE, WORKSHOP
from vbisect.system.shell import neutral_variables

ABSENT = ""
_LARGE = 16 << 20  # such a file is known by its size and time
_MAY_BE_REPORT = (".json", ".md", ".html", ".htm", ".txt", ".log", ".out")


class Facts:
    def __init__(self, snapshot: Snapshot, outputs: Iterable[str]) -> None:
        self.snapshot, self._outputs = snapshot, {snapshot.absolute(path) for path in outputs}
        self._settled: dict[str, str] = {}
        self._variables = neutral_variables()

    def hold(self, facts: Mapping[str, str]) -> bool:
        return all(self.answer(key) == was for key, was in facts.items())

    def answer(self, key: str) -> str:
        if key in self._settled:
            return self._settled[key]
        kind, name = key[0], key[1:]
        if kind == "v":
            return _short(self._variables.get(name))
        if kind == "x":
            return self._content(found) if (found := self.program(name)) else ABSENT
        path = self.snapshot.absolute(name)
        is_copied = not os.path.isabs(name) and (
            self.snapshot.has(path) or os.path.dirname(path) in self.snapshot.folders
        )
        answer = self._of_path(kind, path)
        if (
            is_copied
            and kind in "rs"
            and path in self.snapshot.files
            and self._stamp(path) != self.snapshot.files[path]
        ):
            raise changed_meanwhile(name)
        if is_copied and (kind in "eint" or path in self.snapshot.files):
            self._settled[key] = answer
        return answer

    def program(self, name: str) -> str | None:
        return shutil.which(name, path=self._variables["PATH"])

    def is_ours(self, path: str) -> bool:
        """A report, the store or bytecode: they come and go, and are no input."""
        name = os.path.basename(path)
        if path in self._outputs or name == "__pycache__" or name.startswith((STORE, WORKSHOP)):
            return True
        return name.lower().endswith(_MAY_BE_REPORT) and os.path.isfile(path) and is_report(path, ())

    def _of_path(self, kind: str, path: str) -> str:
        if kind == "r":
            return self._content(path)
        if kind in "lg":
            folder, pattern = os.path.split(path) if kind == "g" else (path, "*")
            names = fnmatch.filter(self._names(folder), pattern)
            return _short(sorted(name for name in names if not self.is_ours(os.path.join(folder, name))))
        if kind == "i":
            return self._kind(path + ".py") + self._kind(path)
        if kind in "nt":
            files = [file for file in self._own_files() if not self.is_ours(file)]
            return _short([(file.removeprefix(path), kind == "t" and self.snapshot.files[file][:2]) for file in files])
        stamp = self._stamp(path) if kind == "s" and os.path.isfile(path) else None
        return _short(stamp[:2]) if stamp else self._kind(path)

    def _kind(self, path: str) -> str:
        folder, name = os.path.split(path)
        if (
            folder in self.snapshot.folders
            and not self.snapshot.has(path)
            and name not in self.snapshot.folders[folder]
        ):
            return ABSENT  # even if the user has made it since
        return (
            "file"
            if path in self.snapshot.files or os.path.isfile(path)
            else "other"
            if os.path.exists(path)
            else ABSENT
        )

    def _content(self, path: str) -> str:
        if not self._kind(path):
            return ABSENT
        stamp = self._stamp(path)
        return (
            _short(stamp[:2])
            if stamp and stamp.size > _LARGE
            else _short((digest_of(path), stamp and stamp.mode & 0o100))
        )

    def _names(self, folder: str) -> list[str]:
        try:
            return self.snapshot.folders[folder] if folder in self.snapshot.folders else os.listdir(folder)
        except (OSError, ValueError):
            return []

    def _own_files(self) -> list[str]:
        start, noise = (
            len(self.snapshot.folder),
            re.compile(r"[/\\](\.git|__pycache__|node_modules|site-packages)[/\\]"),
        )
        return sorted(path for path in self.snapshot.files if not noise.search(path, start))

    def _stamp(self, path: str) -> Stamp | None:
        try:
            return Stamp.of(os.stat(path))
        except (OSError, ValueError):
            return None


def changed_meanwhile(name: str) -> InputError:
    return InputError("it changed during the search", "run the command again", name)


def _short(value: object) -> str:
    return ABSENT if value is None else fingerprint(ascii(value))[:16]
