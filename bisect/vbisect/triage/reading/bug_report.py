"""A pasted bug report: its packages and versions, what it describes, and the makings of a repro."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from packaging.utils import canonicalize_name

from vbisect.model.modules import PACKAGES, package_of
from vbisect.triage.reading import names, syntax
from vbisect.triage.reading.api_clues import ApiClues, api_clues_in
from vbisect.triage.reading.complaints import symptom_of
from vbisect.triage.reading.dates import day_in
from vbisect.triage.reading.document import Document, read_document
from vbisect.triage.reading.error_names import module_in, names_in_errors
from vbisect.triage.reading.hints import Hints, hints_in
from vbisect.triage.reading.material import Material, material_of
from vbisect.triage.reading.python_version import blames_python, is_python_2, python_in
from vbisect.triage.reading.sentences import Claim
from vbisect.triage.reading.symptom import Symptom
from vbisect.triage.reading.versions import claims_in, is_row
from vbisect.triage.reading.vocabulary import may_be_package

_MOST_CLAIMS = 5000
_MOST_VERSIONS = 12  # of one package
_MOST_LINKS = 2
_MOST_UNIMPORTED = 3
# "github.com/owner/lib/issues/1", "/project/lib/", "//lib.readthedocs.io"
_PROJECT_LINK = re.compile(
    rf"git(?:hub|lab)\.com/(?!user-attachments)[\w-]{{1,40}}/({names.NAME})|\.org/project/({names.NAME})"
    rf"|//({names.NAME})\.readthedocs\."
)
# ">lib a.py"
_RUN_ON_A_FILE = re.compile(r"(?m)^[>$] ?(\w{1,20}) .{0,80}\.py$")
# "Installing `lib` fails"
_INSTALLING = re.compile(rf"(?i)\b(?:install(?:ing)?|build(?:ing)?|installation of) [`'\"]?({names.NAME})")


@dataclass
class Mention:
    """All that a report says of one package."""

    claims: list[Claim] = field(default_factory=list)
    discussed: bool = False  # named in the prose, in code or in a traceback
    is_used: bool = False  # by its code, its commands or its tracebacks
    is_in_title: bool = False
    is_runner_up: bool = False  # the second guess at the package of a report that names none
    weight: int = 0  # as a suspect, versions apart

    @property
    def versions(self) -> dict[str, bool]:
        """Return each version that the report gives, and whether it says that this version works."""
        working = {claim.version for claim in self.claims if claim.verdict == "good"}
        return {claim.version: claim.version in working for claim in self.claims}


@dataclass
class BugReport:
    """All that can be read from a report's text, without asking an index or running anything."""

    python: str = ""
    blames_python: bool = False  # its title names a version of Python
    day: datetime | None = None  # on which it was written, if it says
    packages: dict[str, Mention] = field(default_factory=dict)
    bare: list[Claim] = field(default_factory=list)  # versions with no name beside them
    symptom: Symptom = field(default_factory=Symptom)
    material: Material = field(default_factory=Material)
    api: ApiClues = field(default_factory=ApiClues)
    inputs: list[str] = field(default_factory=list)  # texts that its package may be given, if it has no code
    plugins: list[str] = field(default_factory=list)
    extras: dict[str, str] = field(default_factory=dict)  # by what it installs, as in "[socks]"
    builds: dict[str, str] = field(default_factory=dict)  # what may fail to install, with its version if that is given
    linked: list[str] = field(default_factory=list)  # the projects that its links lead to
    hints: Hints = field(default_factory=Hints)
    undefined: list[str] = field(default_factory=list)  # names in code with no imports; one may be its package
    pointed_to: list[str] = field(default_factory=list)  # by its error and traceback, the likeliest first


def read_bug_report(text: str) -> BugReport:
    """Return what the Markdown or plain text of a report says."""
    document = read_document(text)
    lines = document.lines
    imported = names.imported(lines)
    in_tracebacks = names.in_tracebacks(lines)
    extras = names.installed(lines)
    plugins = names.plugins(document.prose)
    tools = _tools_in(document)

    known = {*imported, *in_tracebacks, *extras, *plugins, *tools}
    claims = list(dict.fromkeys(itertools.islice(claims_in(document, known), _MOST_CLAIMS)))
    claimed = [claim.name for claim in claims]
    material = material_of(document, {*imported, *in_tracebacks, *extras, *names.TOOLS, *claimed})
    symptom = symptom_of(document, has_values=material.has_values)
    in_errors = names.in_errors(error.message for error in symptom.errors)
    in_errors += names.packages_of(map(module_in, names_in_errors(symptom)))

    used_by_code = imported
    sources = []
    if not imported and not in_tracebacks and not tools:
        sources = _sources_of_undefined_names(material, claimed)
        used_by_code = [name for name in material.unimported if name in sources or not sources]
    weights = Counter[str]()
    _add_weight(weights, used_by_code, 3)
    _add_weight(weights, material.programs, 4)
    _add_weight(weights, in_tracebacks, 2)
    for packages in (in_tracebacks[:1], in_errors, extras, plugins, tools):
        _add_weight(weights, packages, 1)

    report = BugReport(python_in(document), symptom=symptom, material=material, plugins=plugins, extras=extras)
    report.blames_python = blames_python(document.title)
    report.day = day_in(text)
    report.inputs = material.inputs
    report.api = api_clues_in(document, symptom)
    if not report.python and any(is_python_2(snippet.code) for snippet in material.snippets):
        report.python = "2.7"
    report.pointed_to = list(dict.fromkeys(in_errors + in_tracebacks))
    _add_claims(report, claims)
    _add_mentions(report, [*report.packages, *weights], weights, document)
    for name in sources:
        report.packages[name].discussed = True
    report.linked = _linked_packages(text)
    report.hints = hints_in(document, [snippet.code for snippet in material.snippets])
    if not imported:
        undefined = [name for snippet in material.snippets for name in syntax.undefined_names(snippet.code)]
        report.undefined = names.packages_of(name for name in undefined if len(name) > 2)
    if "install" in symptom.complaints:
        report.builds = _builds(document, extras)
    return report


def _tools_in(document: Document) -> list[str]:
    """Return the well-known tools that a report's sentences name, or that a line of it runs on a file."""
    sentences = [line for line in document.prose.split("\n") if not is_row(line)]
    words = _words_in(" ".join([*sentences, *_RUN_ON_A_FILE.findall("\n".join(document.lines))]))
    return [name for name in names.TOOLS if name in words]


def _sources_of_undefined_names(material: Material, claimed: Iterable[str]) -> list[str]:
    """Return the few packages whose versions a report gives, if its code has names that must come from somewhere.

    A name such as `fields` then stands for one of theirs, and not for a package of that name.
    """
    with_versions = list(dict.fromkeys(filter(None, claimed)))
    lacks_names = any(syntax.undefined_names(snippet.code) for snippet in material.snippets)
    if lacks_names and len(with_versions) <= _MOST_UNIMPORTED:
        return with_versions
    return []


def _add_weight(weights: Counter[str], packages: Iterable[str], weight: int) -> None:
    """Add to the weight of each package, once."""
    weights.update(dict.fromkeys(packages, weight))


def _add_claims(report: BugReport, claims: Iterable[Claim]) -> None:
    """File each claim under its package, or among the versions that have no name."""
    for claim in claims:
        filed = report.bare
        if claim.name:
            filed = report.packages.setdefault(claim.name, Mention()).claims
        if len(filed) < _MOST_VERSIONS:
            filed.append(claim)


def _add_mentions(report: BugReport, packages: Iterable[str], weights: Counter[str], document: Document) -> None:
    """Record how much the report makes of each package."""
    title_words = _words_in(document.title)
    sentences = [line for line in document.prose.split("\n") if not is_row(line)]
    sentence_words = _words_in(" ".join(sentences))
    for name in packages:
        mention = report.packages.setdefault(name, Mention())
        mention.is_used = weights[name] > 0
        mention.discussed = name in sentence_words or mention.is_used or not mention.claims
        mention.weight = weights[name]
        mention.is_in_title = name in title_words
        if mention.is_in_title:
            mention.weight += 4
        if name in sentence_words:
            mention.weight += 1


def _words_in(text: str) -> set[str]:
    """Return the words of a text as package names, with the packages of the well-known modules among them."""
    words = {canonicalize_name(word) for word in re.findall(r"[\w-]+", text)}
    return words | {package_of(word) for word in re.findall(r"\w+", text) if word in PACKAGES}


def _linked_packages(text: str) -> list[str]:
    """Return the names of the first projects that are linked.

    A report in a project's own tracker may never name it, but for a link.
    """
    linked: list[str] = [
        canonicalize_name("".join(places).removesuffix(".git")) for places in _PROJECT_LINK.findall(text)
    ]
    return list(dict.fromkeys(linked))[:_MOST_LINKS]


def _builds(document: Document, installed: Iterable[str]) -> dict[str, str]:
    """Return what may have failed to install, the likeliest first, each with its version if a log gives that."""
    in_title = map(canonicalize_name, _INSTALLING.findall(document.title))
    builds = names.built(document.lines)
    for name in [*installed, *filter(may_be_package, in_title)]:
        builds.setdefault(name, "")
    return builds
