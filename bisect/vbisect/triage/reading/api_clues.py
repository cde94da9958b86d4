"""What a report says of a package's interface: a name or a parameter that is not there, or an argument that must be."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vbisect.triage.reading.document import URL, Document
from vbisect.triage.reading.shell_sessions import inline_code
from vbisect.triage.reading.symptom import Symptom

Lack = Literal["module attribute", "import", "module", "attribute", "keyword", "argument", "room"]

_MOST_ERRORS = 3
_MOST_WORDS = 30
_FUNCTION = r"(?P<owner>[\w.]{1,120})\(\)"
# The words of Python's own errors. Those of Python 2 name no module.
_MESSAGES: tuple[tuple[Lack, str], ...] = (
    ("module attribute", r"module '(?P<owner>[\w.]{1,120})' has no attribute '(?P<name>\w{1,80})'"),
    ("import", r"cannot import name '?(?P<name>\w{1,80})'?(?: from '(?P<owner>[\w.]{1,120})')?"),
    ("import", r"'module' object has no attribute '(?P<name>\w{1,80})'"),
    ("module", r"No module named '(?P<owner>[\w.]{1,120})\.(?P<name>\w{1,80})'"),
    ("attribute", r"(?<!module )'(?!module')(?P<owner>\w{1,80})' (?:object )?has no attribute '(?P<name>\w{1,80})'"),
    ("keyword", rf"(?:{_FUNCTION} )?got an unexpected keyword argument '(?P<name>\w{{1,80}})"),
    ("argument", rf"{_FUNCTION} missing 1 required [a-z-]{{1,12}} argument: '(?P<name>\w{{1,80}})'"),
    ("room", rf"{_FUNCTION} takes (?:from \d to )?\d positional arguments? but (?P<name>\d) (?:were|was) given"),
)
_REMOVAL = re.compile(
    r"(?i)\b(remov|renam|dropp|delet|moved|gone\b|missing|no longer|any ?more|deprec|requires|mandatory)"
    r"|is now (in|under)\b|(n't|not) (have|exist|support|available)"
)
# "lib.core.go", "snake_case", "CamelCase", "JSONError", "go()"
_LOOKS_LIKE_CODE = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|\w*_\w+|[A-Z]\w*[A-Z][a-z]{2}\w*|\w+\(\)")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{1,80}", re.ASCII)


class ApiError(NamedTuple):
    """An error by which Python says that code does not fit an interface."""

    lack: Lack
    owner: str  # the module, class or function, if the error names it
    name: str  # of the attribute or parameter; or, where there is no room for them, the number of arguments


@dataclass(frozen=True)
class ApiClues:
    """All that a check of a package's interface can be written from."""

    errors: tuple[ApiError, ...] = ()
    words: tuple[str, ...] = ()  # that the prose writes as code, each part of a dotted name by itself
    tells_of_removal: bool = False  # with no error to quote, it says that something is gone or is now needed


def api_clues_in(document: Document, symptom: Symptom) -> ApiClues:
    """Return what a report says of an interface. If it quotes exceptions, only those can tell what is lacking."""
    messages = [error.message for error in symptom.exceptions] or document.lines
    errors = tuple(dict.fromkeys(_errors_in(messages)))[:_MOST_ERRORS]
    prose = URL.sub(" ", document.prose)
    tells_of_removal = not errors and not symptom.exceptions and bool(_REMOVAL.search(prose))
    return ApiClues(errors, _words_in(prose), tells_of_removal)


def _errors_in(messages: Sequence[str]) -> Iterator[ApiError]:
    """Yield each of Python's errors about an interface that the messages have."""
    for message in messages:
        for lack, pattern in _MESSAGES:
            if found := re.search(pattern, message, re.ASCII):
                yield ApiError(lack, found.groupdict().get("owner") or "", found["name"])
                break


def _words_in(prose: str) -> tuple[str, ...]:
    """Return the names that stand in backticks or look like code."""
    tokens = re.findall(r"[\w.]{1,200}(?:\(\))?", prose)
    code = [token for token in tokens if _LOOKS_LIKE_CODE.fullmatch(token.rstrip("."))]
    words = _IDENTIFIER.findall(" ".join([*inline_code(prose), *code]))
    return tuple(dict.fromkeys(words))[:_MOST_WORDS]
