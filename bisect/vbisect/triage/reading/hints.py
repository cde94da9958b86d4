"""Words that may name the package of a report which neither imports one nor gives its version."""

import re
from collections import Counter

from vbisect.triage.reading import names
from vbisect.triage.reading.document import Document
from vbisect.triage.reading.files import FILE
from vbisect.triage.reading.sentences import package_name
from vbisect.triage.reading.snippets import ALIASES
from vbisect.triage.reading.vocabulary import may_be_package

_MOST_HINTS = 8
_URL = re.compile(r"\w{1,9}://\S+")
_MOST_WORDS = 24
_WORD = re.compile(r"(?<![\w.-])[A-Za-z][A-Za-z0-9-]{1,40}(?![\w-]|\.\w|\()")
# "lib.load", "lib.errors.ParseError"
_HEAD = re.compile(r"(?<![\w./\\-])([A-Za-z]\w{1,40})\.[A-Za-z_]\w")
# "lib/core.py", in a traceback from a checkout
_FOLDER = re.compile(r"""[/\\"]([a-z]\w{1,40})[/\\]\w{1,60}\.pyx?\b""")
_CUE = r"(?:versions?|library|package|module|upgrad\w{1,3}|updat\w{1,3}|pinn?\w{0,3})"
# "the lib package", "version of lib", "lib<6"
_BESIDE_A_CUE = re.compile(
    rf"(?i)\b({names.NAME})`?(?:(?= {_CUE}\b)|(?= ?[<>=]=? ?\d))|\b{_CUE} (?:of |to )?`?({names.NAME})"
)
# Titles are full of these, and the index has a package for nearly every one.
_WORDS_OF_TITLES = frozenset(
    """
    argument attribute breaking class compatible data different empty exception expression file files function
    import incompatibility incompatible incorrect input invalid list method missing name object parse parsing
    request schema string support table text type unexpected using wrong
    """.split()  # noqa: SIM905
)


def hinted_packages(document: Document) -> list[str]:
    """Return the words that may be a report's package, those with the most hints first. Only the index can tell."""
    prose = _URL.sub(" ", document.prose)
    text = _URL.sub(" ", "\n".join(document.lines))
    heads = [ALIASES.get(head, head) for head in _HEAD.findall(FILE.sub(" ", text))]
    beside_cues = ["".join(words) for words in _BESIDE_A_CUE.findall(prose)]
    in_title = _WORD.findall(_URL.sub(" ", document.title))
    hints = Counter[str]()
    for words in (names.packages_of(heads), names.packages_of(_FOLDER.findall(text)), beside_cues, in_title):
        hints.update(list(dict.fromkeys(map(package_name, words))))
    return [name for name, _ in hints.most_common() if _may_be_meant(name)][:_MOST_HINTS]


def possible_packages(document: Document) -> list[str]:
    """Return the first words of the prose that are no plain grammar, and so could name a package."""
    words = map(package_name, _WORD.findall(_URL.sub(" ", document.prose)))
    return list(filter(_may_be_meant, dict.fromkeys(words)))[:_MOST_WORDS]


def _may_be_meant(name: str) -> bool:
    """Return whether a word may stand for the package of that name."""
    is_exception = name.endswith(("error", "exception", "warning"))
    return may_be_package(name) and not (is_exception or name in _WORDS_OF_TITLES or names.is_standard(name))
