"""What a bug report describes, and a script that may show it."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vbisect.model.release import Release
from vbisect.model.repro import Compare

Complaint = Literal["crash", "hang", "time", "memory", "failure", "install", "flaky"]
# "lib.errors.ParseError: bad", "`KeyError`"
_ERROR = re.compile(
    r"(?<![\w.])(?:\w{1,60}\.){0,8}(_?[A-Z]\w{0,60}(?:Error|Exception|Warning|Exit|Interrupt)|Exception|StopIteration)\b"
    r"(?:[`*]*: +(\S.*))?"
)
_UNICODE_PREFIX = re.compile(r"""\bu(?=['"])""")  # which Python 2 prints before a string


class Error(NamedTuple):
    """An exception or a warning: the name of its class, and its message."""

    kind: str
    message: str = ""

    def __str__(self) -> str:
        """Return it as the last line of a traceback has it."""
        if self.message:
            return f"{self.kind}: {self.message}"
        return self.kind


@dataclass(frozen=True)
class Symptom:
    """What a report says goes wrong."""

    errors: tuple[Error, ...] = ()  # that it quotes
    named: frozenset[str] = frozenset()  # exceptions that it speaks of, with no message
    complaints: frozenset[Complaint] = frozenset()
    headline: frozenset[Complaint] = frozenset()  # those of its title
    is_regression: bool = False  # it says that things were better once
    once_worked: bool = False  # it says so in words that can mean nothing else
    has_values: bool = False  # it quotes what the code gives
    is_of_imports: bool = False  # its title speaks of importing or of start-up
    wants_error: bool = False  # it says that something ought to raise
    text: str = ""  # as `spaced` gives it, less what it wishes for
    verbatim: str = ""  # all of it, with its own white space
    expected_values: str = ""  # as `spaced` gives them: the numbers, quotes and blocks that it says it should get
    wishes: str = ""  # likewise, all that stands under headings such as "Expected behaviour"

    @property
    def exceptions(self) -> list[Error]:
        """Return the quoted errors that are no warnings."""
        return [error for error in self.errors if not error.kind.endswith("Warning")]

    @property
    def foretells_failure(self) -> bool:
        """Return whether its title speaks of failing, or its prose names an exception."""
        return "failure" in self.headline or bool(self.named)

    @property
    def comparisons(self) -> list[Compare]:
        """Return what may differ between runs that all exit 0, the likeliest first."""
        kinds: tuple[Compare, ...] = ("memory", "time")
        costs: list[Compare] = [kind for kind in kinds if kind in self.complaints]
        if self.headline.intersection(costs):
            return [kind for kind in costs if kind in self.headline]
        if {"crash", "hang"} & self.headline:
            return [kind for kind in costs if kind == "time"]
        if self.exceptions:
            return ["output"]
        return [*costs, "output"]

    def quotes(self, text: str) -> bool:
        """Return whether the report has the text, other than as what it wishes for."""
        return bool(re.search(r"\w", text)) and spaced(text) in self.text

    def allows(self, text: str) -> bool:
        """Return whether the report has the text anywhere, so that it may be what the reporter wants."""
        return self.quotes(text) or (bool(re.search(r"\w", text)) and spaced(text) in self.wishes)


@dataclass(frozen=True)
class Draft:
    """A whole repro in one script, which writes its own input files."""

    script: str
    needs: tuple[str, ...] = ()  # requirements
    mends: tuple[str, ...] = ()  # how it differs from what the report has
    unknown: tuple[str, ...] = ()  # names that it uses, and nothing defines
    absent: tuple[str, ...] = ()  # files that it names, and the report lacks
    archive: str = ""  # the path of a source release that it builds
    builds: Release | None = dataclasses.field(default=None, compare=False)  # that release
    attachments: tuple[str, ...] = ()  # the paths of the user's files that it gets beside it
    origin: str = ""  # what it does, if the report does not have it and it was written here
    subject: str = ""  # the package to vary, if that need not be the likeliest suspect
    expects: str = ""  # a pattern for the one failure that is the bug, if the draft itself knows it
    is_guess: bool = False  # so it counts only if it gives an error or an output that the report quotes
    only_fails: bool = False  # the bug can only be that it fails, and never what it prints or that it passes
    fallback: "Draft | None" = None  # of a command: the same, heeding only what it prints

    def changed(self, script: str, mend: str = "") -> "Draft":
        """Return the draft with another script. If that differs, `mend` is recorded as the way it does."""
        mends = self.mends
        if mend and script != self.script:
            mends = (*mends, mend)
        return dataclasses.replace(self, script=script, mends=mends)

    def about(self, package: str) -> "Draft":
        """Return the draft as one that needs a package, and for which that is the one to vary."""
        return dataclasses.replace(self.needing(package), subject=package)

    def needing(self, *requirements: str) -> "Draft":
        """Return the draft with more requirements, which its fallback gets too."""
        fallback = None
        if self.fallback:
            fallback = self.fallback.needing(*requirements)
        return dataclasses.replace(self, needs=tuple(dict.fromkeys([*self.needs, *requirements])), fallback=fallback)


def spaced(text: str) -> str:
    """Return the words and signs of a text with one space around each, whatever white space and quotes it had.

    A number with dots is one word, so that an output of `4` is not found in the version 0.4.2.
    """
    text = _UNICODE_PREFIX.sub("", text)
    return " " + " ".join(re.findall(r"\d+(?:\.\d+)+|\w+|[^\w\s'\"`]", text)) + " "


def error_in(line: str) -> Error | None:
    """Return the first exception in a line that has a message, or else the first; None if it names none."""
    errors = [Error(kind, message.strip()) for kind, message in _ERROR.findall(line)]
    for error in errors:
        if error.message:
            return error
    return next(iter(errors), None)
