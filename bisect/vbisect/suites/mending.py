"""What to add to a suite that fails for want of a package.

Only what the project itself names is added, or a well-known test tool: a module's name on an index may be a stranger's.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.formats.project.sourced_needs import requirement_in
from vbisect.judges.missing_modules import missing_modules
from vbisect.model.modules import package_of
from vbisect.suites.dependencies import DEV_NAME, requirements_files
from vbisect.suites.install_lines import workflow_files
from vbisect.suites.layout import text_of_files
from vbisect.suites.suite import Suite

_WELL_KNOWN = ("pytest", "mock", "setuptools")
# What pytest says when a well-known plugin is missing.
_SIGNS_OF_PLUGINS = {
    "pytest-cov": r"unrecognized arguments:.* --(no-)?cov\b",
    "pytest-xdist": r"unrecognized arguments:.* (-n|--numprocesses|--dist)\b",
    "pytest-timeout": r"unrecognized arguments:.* --timeout\b",
    "pytest-django": r"unrecognized arguments:.* --(ds|reuse-db|no-?migrations)\b",
    "pytest-mock": r"fixture 'mocker' not found",
    "pytest-asyncio": r"Unknown config option: asyncio_mode|pytest\.mark\.asyncio - is this a typo",
}
_SIGN_OF_ANY_PLUGIN = re.compile(
    r"unrecognized arguments|fixture '[^']+' not found|Missing required plugins|Unknown config option"
    r"|not found in `markers`|async def functions are not natively supported"
)
_NAME = re.compile(r"[A-Za-z][\w.-]*")
# A line that starts with a name, after any of tox's factors; or a name in quotes; or a line that installs.
_MENTION = re.compile(r"""^[ \t]*(?:deps *= *|[\w{},!-]+: +)?([\w.-]+)|["']([\w.-]+)|install (.*)""", re.MULTILINE)

Offers = dict[str, Suite]  # for each package that the project names, what would install it


def offers_in(folder: Path, groups: Mapping[str, Sequence[str]], extras: Mapping[str, Sequence[str]]) -> Offers:
    """Return the packages that the project's files name. `groups` and `extras` have the requirements of each."""
    offers: Offers = {}
    lists = {f"the group `{group}`": requirements for group, requirements in groups.items()}
    for extra, requirements in sorted(extras.items(), key=lambda entry: len(entry[1])):
        if DEV_NAME.fullmatch(extra):  # it has much that no test needs
            lists[f"the extra `{extra}`"] = requirements
            continue
        for name in _by_name(requirements):
            offers.setdefault(name, Suite(f"the extra `{extra}`", extras=frozenset([extra])))
    for path in requirements_files(folder):
        lines = text_of_files([folder / path]).splitlines()
        lists[path] = [line.partition(" #")[0].strip(" \\") for line in lines]
    for origin, requirements in lists.items():
        for name, text in _by_name(requirements).items():
            offers.setdefault(name, Suite(f"{name} of {origin}", requirements=(text,)))
    others = [
        folder / name for name in ("tox.ini", "tox.toml", "noxfile.py", "hatch.toml", "pyproject.toml", "setup.py")
    ]
    for file in [*others, *workflow_files(folder)]:
        for name in _mentioned(text_of_files([file])):
            offers.setdefault(name, Suite(f"{name} of {file.relative_to(folder).as_posix()}", requirements=(name,)))
    return offers


def additions(output: str, offers: Offers, unwanted: Collection[str], own_modules: Collection[str]) -> list[Suite]:
    """Return what would supply the modules and the plugins that a failed run says are missing.

    `unwanted` are packages not to add, such as those that are installed. `own_modules` are those of the project.
    """
    names = []
    for module in dict.fromkeys(missing_modules(output)):
        if module.partition(".")[0] not in own_modules:
            names += _providers(module, offers)[:1]
    names += [name for name, sign in _SIGNS_OF_PLUGINS.items() if re.search(sign, output)]
    names = [name for name in names if name not in unwanted]
    if not names and _SIGN_OF_ANY_PLUGIN.search(output):
        names = [name for name in offers if name.startswith("pytest-") and name not in unwanted]

    by_origin = {}
    for name in names:
        suite = offers.get(name, Suite(name, requirements=(name,)))
        by_origin[suite.origin] = suite
    return list(by_origin.values())


def _providers(module: str, offers: Offers) -> list[str]:
    """Return the packages on offer that may have a module, the likeliest first."""
    package = package_of(module)
    spellings = [package, f"python-{package}", f"py{package}", f"django-{package}"]
    spellings += [f"{package}-{ending}" for ending in ("python", "py", "binary")]
    if "." in module:  # as for zope.interface
        spellings.insert(0, canonicalize_name(module))
    return [name for name in spellings if name in offers or name in _WELL_KNOWN]


def _by_name(texts: Sequence[str]) -> dict[str, str]:
    """Return those of the texts that are requirements on a package of the index, by its name."""
    by_name = {}
    for text in texts:
        requirement = requirement_in(text)
        if requirement and not requirement.url:
            by_name[requirement.name] = text
    return by_name


def _mentioned(text: str) -> Iterator[str]:
    """Yield the words of a file that stand where the name of a package could."""
    for places in _MENTION.findall(text):
        for word in _NAME.findall(" ".join(places)):
            if requirement_in(word):
                yield canonicalize_name(word)
