"""Packages, versions and the Python, picked out of a pasted bug report."""

import re
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

_NAME = r"[A-Za-z][\w.-]{0,60}"
_VERSION = r"v?\d{1,9}\.\d[\w.+]{0,30}"
_VERSIONS = rf"{_VERSION}(?:(?: ?/ ?|, ?| and | or ){_VERSION}){{0,20}}"
# A row of `pip freeze`, `pip list` or `conda list`: a listing says what is installed, not what is suspect.
_ROW = re.compile(
    rf"^[ \t>*|`-]{{0,9}}({_NAME})(?:==|=|[ \t|:]{{1,99}})({_VERSIONS})(?:[=\s|`]{{1,99}}[\w.-]+){{0,2}}[ \t|`]*$"
)
_COLUMNS = re.compile(r"==?|[ \t]{2}|\t|\||:")
_IN_PROSE = re.compile(
    rf"(?<![\w./\\-])({_NAME}?)(?:\.__version__)?[`*'\"]{{0,2}}"
    rf"(?: ?==? ?|[- ]|: {{1,9}}| \(| version:? | version is | is )[`*'\"]{{0,2}}({_VERSIONS})",
    re.IGNORECASE,
)
_PIP_SHOW = re.compile(rf"^Name: ({_NAME})\nVersion: ", re.MULTILINE)
_PYTHON = r"([23]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
_PYTHON_STATED = re.compile(
    rf"(?i)(?<![\w/\\.])c?python(?:[ _]?version|[ _]info\W{{0,30}}version| is)?[\s:='\",`*|v]{{0,99}}{_PYTHON}"
)
_PYTHON_IN_PATH = re.compile(r"(?i)[/\\](?:python|Versions/)([23])\.?(\d{1,2})[/\\]")
_WORKS = re.compile(
    r"(?i)\b(fine|works?|worked|working|ok|okay|pass(es|ed)?|good|fixed|fixes|no (problem|issue|error)s?)\b"
)
_NEGATED = re.compile(r"(?i)\b(not|no longer|stopped|never)\b|n't")
# Words that stand before a version number without naming a package. The index is never asked about them.
_NOT_PACKAGES = frozenset(
    """
    a about after against all also an and any are around as at be because been before below between both build built
    but by commit cpu date downgrade downgraded downgrading either error except expected fails for from got gpu had
    has have i if in install installed into is it its just kernel latest like line loss mhz model my new newer not
    now of old older on only opset or os over ram release running says score see since tag than that the then this
    time to took tried under until up update updated upgrade upgraded upgrading use used using v value ver version
    versions vs was were when while with works
    android anaconda apple bazel catalina centos chrome clang cmake compiler conda cpython cuda cudnn darwin debian
    driver fedora firefox gcc glibc ios java linux llvm mac macos macosx mojave monterey msvc node nvidia osx py python
    python2 python3 rhel rocm safari sonoma ubuntu ventura win windows wsl x xcode
    """.split()  # noqa: SIM905
)


@dataclass
class Mention:
    versions: dict[str, bool] = field(default_factory=dict)  # and whether the report says that each works
    listed: bool = False
    discussed: bool = False  # named in the prose or in a traceback


@dataclass
class BugReport:
    python: str = ""
    packages: dict[str, Mention] = field(default_factory=dict)


def read_bug_report(text: str) -> BugReport:
    report, prose = BugReport(), []
    if stated := _PYTHON_STATED.search(text):
        report.python = stated[1]
    elif in_path := _PYTHON_IN_PATH.search(text):
        report.python = f"{in_path[1]}.{in_path[2]}"

    def note(name: str, versions: str, *, listed: bool, works: bool = False) -> None:
        name = canonicalize_name(name).strip("-")
        if name not in _NOT_PACKAGES:
            mention = report.packages.setdefault(name, Mention())
            mention.listed |= listed
            for version in re.findall(_VERSION, versions):
                mention.versions.setdefault(version.lstrip("v").rstrip("._+"), works)

    for line in _PIP_SHOW.sub(r"\1==", text).splitlines():
        if (row := _ROW.match(line[:500])) and _COLUMNS.search(line):
            note(row[1], row[2], listed=True)
            continue
        prose.append(line)
        for clause in re.split(r"[.!?;] |\b(?:but|while|whereas|however)\b|, (?!v?\d)", line):
            works = bool(_WORKS.search(clause)) and not _NEGATED.search(clause)
            for name, versions in _IN_PROSE.findall(clause):
                note(name, versions, listed=False, works=works)

    words = {canonicalize_name(word) for word in re.findall(r"[\w-]+", " ".join(prose))}
    for name, mention in report.packages.items():
        mention.discussed = name in words
    return report
