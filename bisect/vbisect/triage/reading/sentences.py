"""The versions in running text, and whose they are."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from packaging.utils import canonicalize_name

from vbisect.model.modules import PACKAGES
from vbisect.triage.reading.verdicts import Verdict, is_number, verdict_at, verdict_of
from vbisect.triage.reading.vocabulary import PLATFORMS, is_worth_asking, may_be_package

# "1.2", "v2.0.0rc1", "1.x"
VERSION = r"v?\d{1,9}\.[\dx*][\w.+*]{0,30}"
# "1.12.0/1.13.0", but no part of a path.
_ALTERNATIVES = re.compile(rf"(?<![\w./\\-]){VERSION}(?:/{VERSION}){{1,20}}")
# A version, a small whole number, a word, a comparison, an arrow or a percent sign.
_TOKEN = re.compile(
    rf"(?<![\w./\\#])(?:{VERSION}|v?\d{{1,2}}(?![\w.%:]))|[A-Za-z](?:[\w.]|-(?!\d)){{0,60}}|[<>]=?|->|→|%", re.ASCII
)
# What may stand between a name and its version.
_FILLERS = frozenset(
    "version versions ver v release is was used installed from to and or s < <= > >= -> →".split()  # noqa: SIM905
)
_UNITS = re.compile(r"(?i)%|x|[mnµu]?s|secs?|seconds?|minutes?|[kmg]i?b|times")
# Where a clause ends: at "but", at "and now", at a bracket, or at a comma that is not between versions.
_CLAUSE_END = re.compile(r"\b(?:but|while|whereas|however|though|and (?=now|it|fail|br[eo]|not))\b|, (?!v?\d)|[()]")
# The second clause of "it happens in 2.0 but not in 1.0"
_ONLY_DENIES = re.compile(r" ?not (in|on|with) ")
# Modules by whose names people call their packages.
_ALIASES: dict[str, str] = {
    canonicalize_name(module): name
    for module, name in PACKAGES.items()
    if module in ("PIL", "sklearn", "bs4", "dateutil", "cv2", "skimage")
}


class Claim(NamedTuple):
    """One mention of a version, and what the report says of it there."""

    name: str  # empty where the report does not say whose version it is
    version: str
    verdict: Verdict = ""
    is_listed: bool = False  # it is in a list of what is installed
    word: str = ""  # before a version with no name: an everyday word that may be a package's too
    is_installed: bool = False  # it is in the title, or answers a template's question, so the reporter has it


def claims_in_prose(line: str, known: Collection[str]) -> Iterator[Claim]:
    """Yield each version in a line of running text. Only a `known` package has a version that is a whole number."""
    if not re.search(r"\d", line):
        return
    line = _ALTERNATIVES.sub(lambda versions: versions[0].replace("/", " or "), line)
    line = line.replace(".__version__", " version")
    for sentence in re.split(r"[.!?;] ", line):
        yield from _claims_in_sentence(sentence, known)


def _claims_in_sentence(sentence: str, known: Collection[str]) -> Iterator[Claim]:
    """Yield each version in a sentence, with the verdict of its clause."""
    clauses = _CLAUSE_END.split(sentence)
    context = _context_of(clauses)
    previous_tokens: list[str] = []
    for clause in clauses:
        tokens = [token.rstrip("._-") for token in _TOKEN.findall(clause)]
        for place, token in enumerate(tokens):
            after = tokens[place + 1 : place + 3]
            if not is_number(token) or (after and _UNITS.fullmatch(after[0])):
                continue
            before = tokens[max(0, place - 12) : place]
            if not before:  # as in "lib (2.0)"
                before = previous_tokens[-2:]
            name = _owner_of_number(before, after, known)
            if name is not None and ("." in token or name in known):
                verdict = verdict_at(tokens, place, clause[:300], context[:300])
                if _ONLY_DENIES.match(clause) and verdict_of(" ".join(previous_tokens)) != "good":
                    verdict = "good"
                yield Claim(name, bare_version(token), verdict, word=_doubtful_name(name, before))
        previous_tokens = tokens


def _context_of(clauses: Sequence[str]) -> str:
    """Return the other clauses if just one has a version, since they must then speak of it; or else nothing."""
    without_version = [clause for clause in clauses if not re.search(VERSION, clause)]
    if len(without_version) == len(clauses) - 1:
        return " ".join(without_version)
    return ""


def _owner_of_number(before: Sequence[str], after: Sequence[str], known: Collection[str]) -> str | None:
    """Return the package whose version is between these tokens: empty if none is named, None if it is a platform's."""
    if len(after) == 2 and after[0] == "of" and package_name(after[1]) in known:
        return package_name(after[1])
    words = [word for word in before if word.lower() not in _FILLERS and not is_number(word)]
    name = ""
    if words:
        name = package_name(words[-1])
    if name in PLATFORMS:
        return None
    if name in known:
        return name
    last_two_words = "".join(words[-2:]).lower()
    for package in known:
        # People leave off a last letter, or write a space for a hyphen.
        if package[:-1] == name or package.replace("-", "") == last_two_words:
            return package
    if may_be_package(name) and not _only_describes_a_move(before, words):
        return name
    return ""


def _doubtful_name(name: str, before: Sequence[str]) -> str:
    """Return the word right before a version that has no name, if a package may be called that; or else nothing."""
    words = [word for word in before if word.lower() not in ("version", "v", "from", "to") and not is_number(word)]
    if name or not words or not is_worth_asking(package_name(words[-1])):
        return ""
    return package_name(words[-1])


def _only_describes_a_move(tokens: Sequence[str], words: Sequence[str]) -> bool:
    """Return whether the last of the words among the tokens is like "slower" in "slower from 1.26".

    "numpy from 1.26" is a package after a verb such as "upgraded".
    """
    next_token = ""
    for token in reversed(tokens):
        if token == words[-1]:
            break
        next_token = token
    if next_token not in ("from", "to"):
        return False
    return len(words) < 2 or not re.search(r"(?i)grad|updat|bump|pin|mov", words[-2])


def package_name(word: str) -> str:
    """Return the canonical name of the package that a word would mean."""
    name = canonicalize_name(word).strip("-")
    return _ALIASES.get(name, name)


def bare_version(text: str) -> str:
    """Return a version without a leading "v", a wildcard, an archive's suffix or punctuation after it."""
    return re.sub(r"(\.[x*]|\.tar\.gz|\.zip|[._+*])+$", "", text.lstrip("v"))
