"""The files and modules that a text may be naming. Regular expressions, so that Python 2 reads too."""

import re
from collections.abc import Iterator

_LITERAL = re.compile(r"""(?=(["'])([^"'\n]{1,300})\1)""")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|[^\n;#]+)", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[\d.]*[sdr]")
_WORD = re.compile(r"[\w./\\*~+@-]{1,300}")
_LISTS_FOLDER = re.compile(
    r"\b(listdir|scandir|os\.walk)\((|['\"]\./?['\"]|os\.getcwd\(\))\)|(cwd\(\)|Path\((|'\.'|\"\.\")\)|\.parent)\.iterdir\("
)
_COMPLAINT = re.compile(
    r"(?i)no such file|not found|n[o']t exist"
    r"|(can ?not|can't|could not|couldn't|unable to|failed to) (open|find|load|read)"
)
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")


def paths_in_code(source: str) -> Iterator[str]:
    """String literals. Where one is a template, its blanks become `*`."""
    for _, literal in _LITERAL.findall(source):
        pattern = _PLACEHOLDER.sub("*", literal.replace("\\\\", "\\"))
        if pattern.strip("*./\\ ") or (literal == "*" and "glob(" in source):
            yield pattern
            if pattern.startswith(("/", "*/")):  # joined to a folder, as in `here + "/model.onnx"`
                yield pattern.lstrip("*").lstrip("/")
            if " " in pattern:  # a command line
                yield from (word for word in words(pattern) if "." in word)
    if _LISTS_FOLDER.search(source):
        yield "*"


def modules_in_code(source: str) -> Iterator[str]:
    for package, names in _IMPORT.findall(source):
        listed = [name.split()[0] for name in names.strip("(").split(",") if name.split()]
        if package.strip("."):
            yield package
        else:
            yield from (package + name for name in listed)
    yield from re.findall(r"""(?:import_module|__import__|importorskip)\(\s*["']([\w.]+)""", source)


def words(text: str) -> Iterator[str]:
    return (word for word in dict.fromkeys(_WORD.findall(text)) if word.strip("*./\\~-"))


def missed_paths(output: str) -> Iterator[str]:
    """What a failed run says that it could not find."""
    for line in output.splitlines():
        if _COMPLAINT.search(line[:2000]):
            yield from (literal for _, literal in _LITERAL.findall(line[:2000]))
            yield from (word.rstrip(".") for word in words(line[:2000]) if re.search(r"\w[./]\w", word))
    for module in _NO_MODULE.findall(output):
        yield from (module.replace(".", "/") + ending for ending in (".py", "/__init__.py"))
