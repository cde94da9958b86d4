"""The version of Python that a report was made on."""

import re

from vbisect.model import python_code
from vbisect.triage.reading.document import Document
from vbisect.triage.reading.syntax import undefined_names
from vbisect.triage.reading.versions import without_asides

# "Python 3.9", "**Python version**: 3.12.1"
_PYTHON_STATED = re.compile(
    r"(?i)(?<![\w/\\.])c?python(?:[ _]?versions?(?: used| are you using\?)?|[ _]info\W{0,30}version| is)?"
    r"[\s:='\",`*|v()-]{0,99}([23]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
)
# "3.11.4 (main, Jun  7 2023", "3.9.7 | packaged by"
_PYTHON_BANNER = re.compile(r"(?<![\d.])([23]\.\d{1,2}\.\d{1,2}) (?:\| packaged|\((?:main|default|tags))")
# "/lib/python3.9/", "C:\Python310\", "lib-1.0-py2.7.egg"
_PYTHON_IN_PATH = re.compile(r"(?i)(?:[/\\](?:python|Versions/)|-py)([23])\.?(\d{1,2})(?:[/\\]|\.egg)")
_IN_TITLE = re.compile(r"(?i)\b(c?python|py)[ -]?(>= ?)?3\.?\d")
_PYTHON_2_STATEMENT = re.compile(r"""(?m)^\s*(print [\w"']|except [\w.]+, \w+:|exec [\w"'])""")
_PYTHON_2_NAMES = frozenset({"basestring", "unicode", "xrange", "unichr", "raw_input"})
_TOO_OLD = re.compile(r"2\.[0-6]\b|3\.[0-4]\b")


def python_in(document: Document) -> str:
    """Return the version of Python that the report states, or else that in one of its paths, or nothing."""
    text = "\n".join(map(without_asides, document.lines))
    stated: list[str] = _PYTHON_STATED.findall(text) + _PYTHON_BANNER.findall(text)
    in_paths = [f"{major}.{minor}" for major, minor in _PYTHON_IN_PATH.findall(text)]
    for version in stated + in_paths:
        if not _TOO_OLD.match(version):
            return version
    return ""


def blames_python(title: str) -> bool:
    """Return whether a report's title names a version of Python, which may then be what changed."""
    return bool(_IN_TITLE.search(title))


def is_python_2(code: str) -> bool:
    """Return whether code has a statement that only Python 2 takes, or uses a name that only it has."""
    if _PYTHON_2_NAMES.intersection(undefined_names(code)):
        return True
    return python_code.parse(code) is None and bool(_PYTHON_2_STATEMENT.search(code))
