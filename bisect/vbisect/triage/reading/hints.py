"""Words that may name the package of a report which neither imports one nor gives its version."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from vbisect.model import python_code
from vbisect.triage.reading import names, syntax
from vbisect.triage.reading.document import URL, Document
from vbisect.triage.reading.files import FILE
from vbisect.triage.reading.sentences import package_name
from vbisect.triage.reading.snippets import ALIASES
from vbisect.triage.reading.vocabulary import EVERYDAY, is_worth_asking, may_be_package

_MOST_HINTS = 8
_MOST_WORDS = 24
_WORD = re.compile(r"(?<![\w.-])[A-Za-z][A-Za-z0-9-]{1,40}(?![\w-]|\.\w|\()")
# "lib.load", "lib.errors.ParseError"
_HEAD = re.compile(r"(?<![\w./\\-])([a-z]\w{1,40})\.[A-Za-z_]\w")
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


@dataclass
class Hints:
    """Words that may name a report's package. Only the index can tell, and it has a package for nearly every word."""

    likely: list[str] = field(default_factory=list)  # those with the most hints first
    in_title: list[str] = field(default_factory=list)
    in_prose: list[str] = field(default_factory=list)

    def bear_out(self, name: str, versions: int) -> bool:
        """Return whether a package may be meant, given how many of the report's versions it has."""
        return name in self.likely or versions > 1 or (versions == 1 and name in self.in_title)


def hints_in(document: Document, scripts: Iterable[str]) -> Hints:
    """Return the words that may be the package of a report. A name that one of its scripts sets is not."""
    prose = URL.sub(" ", document.prose)
    text = URL.sub(" ", "\n".join(document.lines))
    variables = {"self", "cls"}
    for tree in filter(None, map(python_code.parse, scripts)):
        variables |= syntax.bound_names(tree)
    heads = [ALIASES.get(head, head) for head in _HEAD.findall(FILE.sub(" ", text)) if head not in variables]
    beside_cues = ["".join(words) for words in _BESIDE_A_CUE.findall(prose)]
    in_prose = Counter(map(package_name, _WORD.findall(prose)))
    in_title = [package_name(word) for word in _WORD.findall(URL.sub(" ", document.title))]
    repeated = [name for name in in_title if in_prose[name] > 1]
    hints = Counter[str]()
    for words in (names.packages_of(heads), names.packages_of(_FOLDER.findall(text)), beside_cues, repeated):
        hints.update(list(dict.fromkeys(map(package_name, words))))
    hints.update(name for name in set(in_title) if name in hints)
    likely = [name for name, _ in hints.most_common()]
    others = _possible(filter(may_be_package, in_prose))
    return Hints(_possible(likely)[:_MOST_HINTS], _possible(in_title)[:_MOST_HINTS], others[:_MOST_WORDS])


def _possible(words: Iterable[str]) -> list[str]:
    """Return those of the words that may stand for the package of that name, each once."""
    return list(filter(_may_be_meant, dict.fromkeys(words)))


def _may_be_meant(name: str) -> bool:
    """Return whether a word may stand for the package of that name."""
    is_exception = name.endswith(("error", "exception", "warning"))
    is_plain = name in EVERYDAY or name in _WORDS_OF_TITLES or len(name) < 3
    return is_worth_asking(name) and not (is_exception or is_plain or names.is_standard(name))
