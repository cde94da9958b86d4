"""The versions in a report: in its lists, its answers to a template, its logs and its prose."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from vbisect.triage.reading.document import Document, Piece, lines_of
from vbisect.triage.reading.names import NAME, packages_of
from vbisect.triage.reading.sentences import VERSION, Claim, bare_version, claims_in_prose, package_name
from vbisect.triage.reading.snippets import ALIASES
from vbisect.triage.reading.verdicts import Verdict, verdict_of
from vbisect.triage.reading.vocabulary import PLATFORMS, is_worth_asking, may_be_package

# "1.0, 1.1 and 2.0"
_VERSIONS = rf"{VERSION}(?:(?: ?/ ?|, ?| and | or ){VERSION}){{0,20}}"
# A row of `pip freeze`, `pip list` or `conda list`: a listing says what is installed, not what is suspect.
_ROW = re.compile(
    rf"[ \t>*|`+-]{{0,19}}({NAME})(?:==|=|[ \t|:]{{1,99}})({_VERSIONS})"
    rf"(?:[=\s|`]{{1,99}}[\w.-]{{1,99}}){{0,2}}[ \t|`]*$"
)
_COLUMNS = re.compile(r"==?|[ \t]{2}|\t|\||:")
_PIP_SHOW = re.compile(rf"(?m)^Name: ({NAME})\nVersion: ")
# A template's hint such as "(e.g. 1.13)", or a URL.
_ASIDE = re.compile(
    r"\([^()]{0,60}(?:e\.g\.|if relevant|if applicable|optional|output of|run `)[^()]{0,80}\)|\w{1,9}://\S+"
)
# A traceback's frame, and what a wheel was built against. The rest of their line may well have versions.
_NOT_INSTALLED = re.compile(
    r"""\bFile (?:"[^"]{0,300}"|[^\s"]{0,300}[/\\<][^\s"]{0,300})(?:, line \d+)?(?:, in \S+)?"""
    rf"""|\(built [^()]{{0,80}}(?:\)[ :]{{0,40}}(?:{VERSION})?)?"""
)
# "lib version", "Which version of lib?"
_ASKS_FOR_A_VERSION = re.compile(rf"(?i)(?:({NAME})(?:'s)? )?versions?\b(?: of ({NAME}))?")
_STARTS_WITH_VERSION = re.compile(rf"[ *`'\"-]{{0,9}}{VERSION}")
# "Version: 1.2"
_ONLY_A_VERSION = re.compile(rf"(?i)version:? +({VERSION}) *")
_SPEAKS_OF_VERSIONS = re.compile(r"(?i)\bversion\b|Successfully installed|\binstall\b")
# ">>> lib.__version__", "print(lib.VERSION)"
_ASKS_THE_MODULE = re.compile(r"(?<![\w.])([A-Za-z]\w*)(?:\.version)?\.(?:__version__|VERSION|version)\)?\W*$")
# "'1.2'", "Out[2]: u'1.2'"
_SHOWN_VERSION = re.compile(rf"""(?:Out ?\[\d+\]: )?u?["']?({VERSION})["']?""")
_LINES_OF_AN_ANSWER = 3
_LONGEST_TITLE = 200


def is_row(line: str) -> bool:
    """Return whether a line is a row in a list of installed packages."""
    return _row_in(line) is not None


def without_asides(line: str) -> str:
    """Return a line less its URLs and a template's hints, whose numbers are not the reporter's."""
    return _ASIDE.sub("", line)


def claims_in(document: Document, known: Collection[str]) -> Iterator[Claim]:
    """Yield each mention of a version in a report. `known` are the packages that it uses."""
    yield from _claims_in_sessions(document.lines)
    shown_name = ""  # on the line before, as `pip show` prints it
    for piece in document.pieces:
        is_title = piece is document.pieces[0] and len(document.pieces) > 1 and len(piece.text) <= _LONGEST_TITLE
        if piece.is_loose:
            continue
        verdict: Verdict = ""
        if piece.is_block and not re.search(VERSION, piece.caption):
            verdict = verdict_of(piece.caption)
        for number, line in enumerate(lines_of(_PIP_SHOW.sub(r"\1==", piece.text))):
            if shown_name and line.startswith("Version: "):
                line = f"{shown_name}=={line.removeprefix('Version: ')}"
            line = without_asides(line)
            shown_name = ""
            if line.startswith("Name: "):
                shown_name = line.removeprefix("Name: ")
            for claim in _claims_in_line(line, number, piece, verdict, known):
                yield claim._replace(is_installed=claim.is_installed or (is_title and not piece.is_block))


def _claims_in_sessions(lines: Sequence[str]) -> Iterator[Claim]:
    """Yield each version that a session at the prompt shows, as after `>>> lib.__version__`."""
    for line, next_line in itertools.pairwise(lines):
        asking = _ASKS_THE_MODULE.search(line[:200])
        answer = _SHOWN_VERSION.fullmatch(next_line.strip()[:200])
        if asking and answer:
            for name in packages_of([ALIASES.get(asking[1], asking[1])]):
                yield Claim(name, bare_version(answer[1]), is_installed=True)


def _claims_in_line(line: str, number: int, piece: Piece, verdict: Verdict, known: Collection[str]) -> Iterator[Claim]:
    """Yield each version in the line of that number in a piece. `verdict` is what a block's caption says of it all."""
    row = _row_in(line)
    if row and package_name(row[1]) not in ("version", "release"):
        name = package_name(row[1])
        is_pinned = "==" in line and name not in PLATFORMS
        if may_be_package(name) or name in known or is_pinned:
            for version in re.findall(VERSION, row[2]):
                yield Claim(name, bare_version(version), verdict, is_listed=True)
        elif is_worth_asking(name) and not piece.is_block:
            yield Claim("", bare_version(re.findall(VERSION, row[2])[0]), verdict, is_listed=True, word=name)
        return

    asked_about = None
    if number < _LINES_OF_AN_ANSWER and _STARTS_WITH_VERSION.match(line):
        asked_about = _package_asked_about(piece.caption, known)
    if asked_about is not None:
        if asked_about not in PLATFORMS:
            for claim in claims_in_prose(f"{asked_about} version {line}", {*known, asked_about} - {""}):
                yield claim._replace(is_installed=True)
    elif nameless := _ONLY_A_VERSION.fullmatch(line):
        yield Claim("", bare_version(nameless[1]), verdict, is_installed=True)
    else:
        yield from _claims_in_free_text(line, piece, known)


def _row_in(line: str) -> re.Match[str] | None:
    """Return the match of a row's name and versions, or None if the line is no row."""
    if not _COLUMNS.search(line):
        return None
    return _ROW.match(line[:500])


def _package_asked_about(caption: str, known: Collection[str]) -> str | None:
    """Return the package whose version a template's heading asks for: empty if it names none, None if it asks none."""
    heading = re.sub(r"[`*#]", "", without_asides(caption))
    if len(heading) > 120:
        return None
    question = _ASKS_FOR_A_VERSION.search(heading)
    if not question:
        return None
    known_names = [word for word in map(package_name, re.findall(NAME, heading)) if word in known]
    name = package_name(question[2] or question[1] or "")
    if known_names:
        name = known_names[0]
    if name in PLATFORMS or may_be_package(name):
        return name
    return ""


def _claims_in_free_text(line: str, piece: Piece, known: Collection[str]) -> Iterator[Claim]:
    """Yield each version in a line of prose, code or output. In a block, only a comment is read as prose."""
    prose = _NOT_INSTALLED.sub(" ; ", line)
    if piece.is_block:
        code, _, prose = prose.partition("#")
        yield from _claims_in_log(code, known)
    for claim in claims_in_prose(prose, known):
        if piece.is_wish and not claim.verdict:
            claim = claim._replace(verdict="good")
        yield claim


def _claims_in_log(line: str, known: Collection[str]) -> Iterator[Claim]:
    """Yield each version in a line of output or code. These are full of numbers, so only a sure name has one."""
    speaks_of_versions = _SPEAKS_OF_VERSIONS.search(line)
    for claim in claims_in_prose(line, known):
        is_version = "." in claim.version or f"=={claim.version}" in line
        if claim.name and is_version and (claim.name in known or speaks_of_versions):
            is_listed = claim.name not in known or "installed" in line or "Requirement" in line
            yield claim._replace(verdict="", is_listed=is_listed)
