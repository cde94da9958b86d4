"""The packages that a report uses: those that it imports, that its tracebacks pass through, or that it installs."""

import re
import sys
from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name

from vbisect.model.modules import package_of
from vbisect.triage.reading.vocabulary import is_grammar

NAME = r"[A-Za-z](?:[A-Za-z0-9_.-]{0,60}[A-Za-z0-9])?"
# A report on one of these has their input in it, and no import.
TOOLS: tuple[str, ...] = (
    "black",
    "ruff",
    "mypy",
    "pylint",
    "flake8",
    "isort",
    "pyflakes",
    "pycodestyle",
    "yapf",
    "autopep8",
    "bandit",
    "sqlfluff",
    "mdformat",
    "pyupgrade",
    "yamllint",
    "pytest",
)
# "from a.b import c" or "import a as b, c": at the start of a line, or after a prompt, a semicolon or `-c`.
_IMPORT = re.compile(
    r"""(?:^\s{0,80}(?:>>> |\.\.\.:? +|In \[\d*\]: )?|; ?|-c ["'])"""
    r"""(?:from ([A-Za-z_][\w.]*) import [\w(*]"""
    r"""|import ([A-Za-z_][\w.]*(?: as \w+)?(?:, ?[\w.]+(?: as \w+)?){0,20}) *(?=$|[;#"']))""",
    re.ASCII,
)
# "site-packages/lib/core.py"
FRAME = re.compile(r"(?:site|dist)-packages[/\\]+([A-Za-z_]\w{0,60}(?:[/\\]+\w{1,60}){0,12})\.py", re.ASCII)
# "No module named 'lib.core'", "'lib.Box' object has"
_MODULE_IN_ERROR = re.compile(
    r"""(?:(?:module|from|named) ['"]|^'(?=\w+\.[\w.]+' object))([A-Za-z_]\w*)[\w.]*['"]""", re.ASCII
)
# "pip install lib", "uv add lib"
_INSTALL = re.compile(r"\b(?:pipx?|pip3|poetry|uv|pdm|pipenv) (?:install|add|wheel) ([^`|&;#]*)")
# "lib[socks]>=2"
_REQUIREMENT = re.compile(rf"({NAME})(\[[A-Za-z0-9,_-]+\])?(?:[<>=!~].*)?")
# "-r requirements.txt", "--python 3.9"
_TAKES_A_VALUE = re.compile(r"(?<!\S)(?:-[rceif]|--(?:no-binary|only-binary|python|group|[\w-]*url|requirement)) \S+")
# "Building wheel for lib", "Downloading lib-1.0.tar.gz"
_BUILT = re.compile(
    r"(?:[Bb]uild(?:ing)? wheel for|Failed to build|preparing|Installing|Collecting|Using cached|Downloading)"
    r" `?([A-Za-z][A-Za-z0-9_.-]{0,60}?)"
    r"(?:(?:-|==| \()(\d[\w.]{0,30}?)(?:\.tar\.gz|\.zip|[)` ]|$)|[` ]|$)"
)
# "pytest-asyncio", "flake8_bugbear"
_PLUGIN = re.compile(
    r"(?i)(?<![\w./-])((?:pytest|flake8|pylint|mdformat|mkdocs|tox)[-_][a-z][a-z0-9_-]{1,30})(?![\w/(-]|\.\w)"
)
# Gone from the newest Pythons, or never on an index.
_NO_PACKAGES = frozenset(
    """
    distutils imp asyncore cgi annotationlib compression test tests conftest __main__
    app main src util utils models foo bar mymodule example settings pip
    """.split()  # noqa: SIM905
)


def is_standard(module: str) -> bool:
    """Return whether a module is of the standard library."""
    return module.partition(".")[0] in sys.stdlib_module_names


def imported(lines: Iterable[str]) -> list[str]:
    """Return the packages that the lines import."""
    modules = []
    for line in lines:
        if "import " not in line:
            continue
        for statement in _IMPORT.finditer(line):
            clauses = (statement[1] or statement[2]).split(",")
            modules += [clause.split()[0] for clause in clauses]
    return packages_of(modules)


def in_tracebacks(lines: Iterable[str]) -> list[str]:
    """Return the packages that tracebacks pass through, the innermost first."""
    modules = []
    for line in reversed(list(lines)):
        for path in FRAME.findall(line):
            modules.append(re.split(r"[/\\]", path)[0])
    return packages_of(modules)


def in_errors(messages: Iterable[str]) -> list[str]:
    """Return the packages whose modules are named in error messages."""
    modules = []
    for message in messages:
        modules += _MODULE_IN_ERROR.findall(message)
    return packages_of(modules)


def installed(lines: Iterable[str]) -> dict[str, str]:
    """Return what commands such as `pip install` ask for, each with its extras."""
    extras: dict[str, str] = {}
    for line in lines:
        for arguments in _INSTALL.findall(line):
            words = _TAKES_A_VALUE.sub("", arguments).split()
            extras.update(_leading_requirements(words))
    extras.pop("pip", None)
    return extras


def built(lines: Iterable[str]) -> dict[str, str]:
    """Return what a log shows being fetched or built, the last first, each with its version if that is given."""
    versions: dict[str, str] = {}
    for line in reversed(list(lines)):
        for spelling, version in _BUILT.findall(line):
            # The first letter of "Collecting" and "Building" comes in either case.
            if version or "ollecting" in line or "uild" in line.partition(spelling)[0]:
                name = canonicalize_name(spelling)
                versions[name] = versions.get(name) or version
    return versions


def plugins(prose: str) -> list[str]:
    """Return the plugins of pytest and other tools that the prose names."""
    return list(dict.fromkeys(map(canonicalize_name, _PLUGIN.findall(prose))))


def _leading_requirements(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and extras of each requirement, up to the first word that is neither that nor an option."""
    for word in words:
        if word.startswith("-"):
            continue
        requirement = _REQUIREMENT.fullmatch(word.strip("\"'"))
        if not requirement or is_grammar(word):
            return
        yield canonicalize_name(requirement[1]), requirement[2] or ""


def packages_of(modules: Iterable[str]) -> list[str]:
    """Return the packages that provide the modules, each once, as far as an index may have them."""
    third_party = (name for name in modules if not is_standard(name) and name.partition(".")[0] not in _NO_PACKAGES)
    return [name for name in dict.fromkeys(map(package_of, third_party)) if re.fullmatch(NAME, name)]
