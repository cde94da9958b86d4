"""The user's repro, and one execution of it."""

import os

import msgspec

from vbisect.model.fingerprint import fingerprint


class InputFile(msgspec.Struct, frozen=True):
    path: str  # relative to the run's working folder, with forward slashes
    source: str
    digest: str
    stamp: tuple[int, int]  # size and modification time when it was read
    executable: bool = False
    content: bytes | None = None  # of small files, so that edits during a search do not reach it


class Repro(msgspec.Struct, frozen=True):
    command: tuple[str, ...]  # a script is ("python", path, *arguments)
    files: tuple[InputFile, ...] = ()
    folders: tuple[str, ...] = ()  # to create, even if empty
    outside: tuple[str, ...] = ()  # absolute paths that it names
    parents: tuple[str, ...] = ()  # the names of the folders that `..` must be able to climb
    subjects: tuple[str, ...] = ()  # packages that no local file may stand in for
    variables: dict[str, str] = {}
    timeout: float = 120
    max_memory: int | None = None

    @property
    def key(self) -> str:
        """Limits are left out: `Run.holds_for` decides when they matter."""
        files = [(file.path, file.digest, file.executable) for file in self.files]
        return fingerprint(self.command, files, self.folders, self.subjects, self.variables)

    @property
    def is_python(self) -> bool:
        return os.path.basename(self.command[0]).startswith("python")

    @property
    def script(self) -> InputFile | None:
        named = [os.path.normpath(word).replace(os.sep, "/") for word in self.command[1:2] if self.is_python]
        return next((file for file in self.files if file.path in named), None)

    @property
    def is_pytest(self) -> bool:
        return self.command[0] in ("pytest", "py.test") or (
            self.is_python and ("-m", "pytest") in zip(self.command, self.command[1:])
        )

    @property
    def tools(self) -> tuple[str, ...]:
        """What the command needs, beside the packages that it tests."""
        return ("pytest",) if self.is_pytest else ()


class TestResults(msgspec.Struct, frozen=True):
    passed: int = 0
    skipped: int = 0
    failed: tuple[tuple[str, str], ...] = ()  # each test's name and error


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """An observation, as stored. Its outcome is derived when it is read."""

    status: int  # negative: the signal that ended it, by this machine's numbering
    seconds: float
    timeout: float
    max_memory: int | None = None
    signal: str = ""
    stopped: str = ""  # "timeout" or "memory", if vbisect ended it; "missing" if it could not start
    stdout: str = ""
    stderr: str = ""
    tests: TestResults | None = None
    outside: dict[str, str] = {}  # digests of the files named by absolute path that it left unchanged

    def __hash__(self) -> int:
        return hash((self.status, self.seconds, self.stdout, self.stderr))

    def holds_for(self, repro: Repro) -> bool:
        """Whether it would have ended the same way under the repro's present limits."""
        if self.stopped == "timeout":
            in_time = repro.timeout <= self.timeout
        else:
            in_time = repro.timeout >= min(self.seconds, self.timeout)
        if self.stopped == "memory":
            return in_time and repro.max_memory == self.max_memory
        return in_time and (repro.max_memory or float("inf")) >= (self.max_memory or float("inf"))
