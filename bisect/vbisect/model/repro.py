"""A repro is the user's command that shows the bug, and a run is one execution of it."""

import itertools
import math
import os
import re
from typing import Literal

import msgspec

from vbisect.model.fingerprint import fingerprint

Compare = Literal["output", "time", "memory", "warnings"]

_DJANGO_PROGRAMS = ("manage.py", "django-admin", "django")
_TEST_SCRIPT = re.compile(r"run_?tests?\.py")
_WRAPPERS = ("make", "just", "task", "sh", "bash")


class Script(msgspec.Struct, frozen=True):
    """A script is the Python file that a repro runs."""

    path: str  # as the command names it
    content: bytes


class Checkout(msgspec.Struct, frozen=True):
    """A checkout is a project whose code the repro imports from the user's folder, as after `pip install -e`."""

    name: str  # of its package, whose wheel is installed too
    root: str  # the folder that it is imported from, such as "src"
    generated: tuple[str, ...] = ()  # the wheel's files that only its build makes, which a run finds in there too


class Repro(msgspec.Struct, frozen=True):
    """A repro is the command to run in each cell, with all that it is given and the limits that it runs under."""

    command: tuple[str, ...]  # a script is ("python", path, *arguments)
    script: Script | None = None  # the file that the command runs, if the user named a script
    folder: str = ""  # where the user started it
    nearby: tuple[str, ...] = ()  # paths outside the folder that a run gets copies of too, relative to it
    inputs: tuple[str, ...] = ()  # paths that count as read, and are copied whatever their size
    outputs: tuple[str, ...] = ()  # reports about to be written, which are no input
    subjects: tuple[str, ...] = ()  # the packages under test, which nothing outside the cell may stand in for
    withheld: tuple[str, ...] = ()  # those packages' commands, which the user's PATH must not supply
    variables: dict[str, str] = {}  # environment variables that it is given
    sandbox: bool = False  # whether it runs in the sandbox
    is_isolated: bool = False  # whether it sees none of the user's files but its script and `inputs`
    writable: tuple[str, ...] = ()  # absolute paths at which its writes are real
    timeout: float = 120  # seconds for one run
    max_memory: int | None = None  # bytes for one run
    tests: tuple[str, ...] = ()  # the only files and test functions that pytest is to run
    excused: tuple[str, ...] = ()  # node ids whose failure pytest is to take for a skip
    keep_going: bool = False  # whether pytest goes on past -x and collection errors
    title: str = ""  # what a report calls a command of vbisect's own
    max_cpu: float | None = None  # CPU seconds for one run
    compare: Compare | None = None  # what runs must be good for, beside their exit status
    match: str = ""  # what is looked for in the text of failed runs
    checkout: Checkout | None = None

    @property
    def key(self) -> str:
        """Return the key under which its runs are stored.

        Files and limits are left out: each run says which of them mattered to it.
        """
        parts: list[object] = [self.command, self.script, self.inputs, self.subjects, self.variables, self.sandbox]
        if self.tests or self.keep_going or self.excused:
            parts += [self.tests, self.keep_going, self.excused]
        if self.is_isolated or self.writable:
            parts += [self.is_isolated, self.writable]
        if self.compare == "warnings":  # its runs have another variable
            parts.append(self.compare)
        return fingerprint(*parts)

    @property
    def is_python(self) -> bool:
        """Return whether the command starts a Python."""
        return os.path.basename(self.command[0]).startswith("python")

    @property
    def is_pytest(self) -> bool:
        """Return whether the command is pytest, by its own name or as `python -m pytest`."""
        if self.command[0] in ("pytest", "py.test"):
            return True
        return self.is_python and ("-m", "pytest") in itertools.pairwise(self.command)

    @property
    def is_unittest(self) -> bool:
        """Return whether the command is unittest's runner or Django's, and does nothing else."""
        words = [os.path.basename(word) for word in self.command]
        pairs = set(itertools.pairwise(words))
        if not (self.is_python or words[0] == "django-admin"):
            return False
        return ("-m", "unittest") in pairs or any((name, "test") in pairs for name in _DJANGO_PROGRAMS)

    @property
    def is_test_script(self) -> bool:
        """Return whether the command is a script that is named for running a project's tests."""
        return self.is_python and any(_TEST_SCRIPT.fullmatch(os.path.basename(word)) for word in self.command[1:2])

    @property
    def is_wrapper(self) -> bool:
        """Return whether the command only starts others, as `make test` does."""
        return os.path.basename(self.command[0]) in _WRAPPERS or self.command[0].startswith("./")

    @property
    def may_run_tests(self) -> bool:
        """Return whether the command is one that a project's whole suite is run with."""
        runs_module = self.is_python and self.command[1:2] == ("-m",)
        is_runner = self.is_pytest or self.is_unittest or self.is_test_script or runs_module
        return is_runner or self.is_wrapper or self.command[0] == "coverage"

    @property
    def tools(self) -> tuple[str, ...]:
        """Return the packages that the command needs, beside those that it tests."""
        if self.is_pytest:
            return ("pytest",)
        return ()


class TestResults(msgspec.Struct, frozen=True):
    """These are the results that pytest or unittest reported in one run."""

    passed: int = 0  # how many tests passed
    skipped: int = 0  # how many were skipped
    failed: tuple[tuple[str, str], ...] = ()  # the name and the error of each test that failed
    outcomes: dict[str, str] = {}  # by node id: passed, failed, skipped, excused; or error, if it cannot be collected
    errors: dict[str, str] = {}  # the error of each test that has one, by node id
    is_complete: bool = False  # whether each pytest that the command started ran to its end
    is_printed: bool = False  # whether they are read from what unittest printed, which names only the failures


class RaisedWarning(msgspec.Struct, frozen=True):
    """This is a warning that Python raised, with the place that it points to."""

    file: str
    line: int
    category: str
    text: str


class Trace(msgspec.Struct, frozen=True, omit_defaults=True):
    """A trace records what a run had to do with things outside its cell."""

    left_out: tuple[str, ...] = ()  # files of the user's that it failed over, and was not given
    foreign: dict[str, str] = {}  # modules under test that came from elsewhere, and from where
    commands: tuple[str, ...] = ()  # the commands that the packages under test provide
    unused: bool = False  # whether it was not seen to use any of those packages
    partial: str = ""  # "linked" or "left out": what became of the rest of a folder too large to copy
    cramped: bool = False  # whether it failed with little room on the disk
    unconfined: bool = False  # whether the system could not keep its writes from files outside its folder
    dropped_paths: tuple[str, ...] = ()  # folders of PYTHONPATH that would have replaced the cell's packages
    # Only in runs of the first release.
    facts: dict[str, str] = {}
    wrote: tuple[str, ...] = ()
    other_pythons: tuple[str, ...] = ()


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
    """This is what a run's processes took, all together."""

    began: float  # seconds since 1970
    cpu: float  # CPU seconds
    peak: int  # the most memory that they held, in bytes
    growth: int = 0  # how much their memory grew over the last two thirds of the time
    idle: float = 0.0  # seconds in which it neither ran nor wanted to
    startup: float = 0.0  # only in runs of the first release
    compiled: bool = False  # whether it had to compile modules of its cell


class Period(msgspec.Struct, frozen=True):
    """A period says when a run took place, by the clock of the machine that it ran on."""

    began: float  # seconds since 1970
    ended: float  # likewise
    utc_offset: int  # the offset of its local time from UTC, in seconds


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run is one execution of the repro, as it is stored. Its outcome is derived when it is read."""

    status: int  # the exit status; if negative, the signal that ended it, by this machine's numbering
    seconds: float  # how long it took
    timeout: float  # the time limit that it ran under
    max_memory: int | None = None  # the memory limit that it ran under, in bytes
    signal: str = ""  # the name of the signal that ended it, such as "SIGSEGV"
    stopped: str = ""  # "timeout", "memory" or "cpu", if vbisect ended it; "missing" if it could not start
    stdout: str = ""
    stderr: str = ""
    tests: TestResults | None = None  # what pytest reported, if it ran
    outside: dict[str, str] = {}  # only in runs from before `trace`, which are kept but not reused
    site: str = ""  # the user's line at which it died
    ending: str = ""  # only in runs of the first release
    # Whether it was taken for a hang well before the time limit.
    timed_out_early: bool = msgspec.field(default=False, name="hasty")
    withheld: tuple[str, ...] = ()  # the commands that were kept off its PATH
    alone: bool = False  # whether no other run went on meanwhile
    trace: Trace = Trace()
    usage: Usage | None = None
    files: dict[str, str] = {}  # the text, or else a digest, of each file that it wrote in its folder
    whole: bytes = b""  # all of a long stdout, compressed
    is_cut: bool = False  # whether some of its stdout is lost
    period: Period | None = None
    warnings: tuple[RaisedWarning, ...] | None = None  # of the user's own code, where those are compared
    call: float = 0.0  # when the call that made it began, or the first of the calls that it resumed
    # The secrets that it shows, for a client that does not know its worker's; never stored.
    secrets: tuple[str, ...] = ()
    masked: Literal["", "output", "result"] = ""  # whether storing it took secrets from its output alone, or from more

    def __hash__(self) -> int:
        return hash((self.status, self.seconds, self.stdout, self.stderr))

    def has_text_for(self, repro: Repro) -> bool:
        """Return whether all the text that the repro is judged by is still as the run gave it."""
        if not self.masked:
            return True
        if self.masked == "result" or repro.compare == "output":
            return False
        return not repro.match or (self.status == 0 and not repro.compare)

    def holds_for(self, repro: Repro) -> bool:
        """Return whether it would have ended the same way under the repro's present limits, and can be compared."""
        return (
            self._can_be_compared(repro)
            and self._holds_under_cpu_limit(repro.max_cpu)
            and self._holds_under_time_limit(repro.timeout)
            and self._holds_under_memory_limit(repro.max_memory)
        )

    def _can_be_compared(self, repro: Repro) -> bool:
        """Return whether it recorded what the repro compares."""
        if repro.compare == "output":
            return not self.is_cut
        if repro.compare == "warnings":
            return self.warnings is not None
        if repro.compare == "memory" and self.stopped == "timeout" and self.timeout != repro.timeout:
            return False
        if repro.compare in ("time", "memory"):
            return self.usage is not None
        return True

    def _holds_under_cpu_limit(self, max_cpu: float | None) -> bool:
        """Return false if it was stopped for its CPU time, and this limit would have let it go on."""
        if self.stopped != "cpu":
            return True
        if not max_cpu or self.usage is None:
            return False
        return max_cpu <= self.usage.cpu

    def _holds_under_time_limit(self, timeout: float) -> bool:
        """Return whether it would have timed out, or finished, under this limit too."""
        if self.stopped == "timeout":
            return timeout <= self.timeout
        return timeout >= min(self.seconds, self.timeout)

    def _holds_under_memory_limit(self, max_memory: int | None) -> bool:
        """Return whether it would have run out of memory, or had enough, under this limit too."""
        if self.stopped == "memory":
            return max_memory == self.max_memory
        return (max_memory or math.inf) >= (self.max_memory or math.inf)
