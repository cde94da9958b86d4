"""The files that a report shows, and those that it only names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from vbisect.model.modules import package_of
from vbisect.triage.reading.document import Piece, lines_of
from vbisect.triage.reading.names import imported

_SUFFIXES = (
    "pyi?|pyx|toml|ini|cfg|txt|jsonl?|ya?ml|md|rst|html?|xml|xsd|csv|tsv|sql|j2|jinja2?|svg|css|js|po|ipynb|env|conf"
    "|png|jpe?g|gif|tiff?|webp|pdf|parquet|pkl|pickle|np[yz]|h5|hdf5|nc|zip|gz|xlsx?|docx|onnx|pth?|bin|dat|db|wav|ttf|shp"
)
_FILE_NAME = rf"[\w./\\:~-]{{0,200}}\w\.(?:{_SUFFIXES})|\.env|\.[a-z]{{2,20}}rc"
# "data/in.csv" and ".env", but not "lib.json.loads" or "a.py()".
FILE = re.compile(rf"(?<![\w./\\:-])(?:{_FILE_NAME})\b(?![\w(/]|\.\w)", re.ASCII)
_FILE_BY_SECTION = {
    r"tool\.|build-system|project\]": "pyproject.toml",
    r"pytest\]": "pytest.ini",
    r"mypy[\]-]": "mypy.ini",
    r"(flake8|isort|tool:pytest|metadata)\]": "setup.cfg",
}
_SUFFIX_BY_LANGUAGE = {"yml": "yaml", "markdown": "md", "htm": "html", "python": "py", "python3": "py", "": "py"}
# "# file: a.py", "<!-- a.html -->"
_SHORT_COMMENT = re.compile(r"(#|//|;|<!--) *(\w+:? ){0,2}\S+( -->)?")
# "Running a.py gives:"
_INTRODUCES_OUTPUT = re.compile(r"(?i)\b(run|python|output|error|gives|get)\b")
_WRITES = re.compile(r"""save|write|to_\w+\(|dump|export|["'][wax]b?\+?["']""")


def is_safe(name: str) -> bool:
    """Return whether a file of that name stays inside the folder."""
    parts = PurePosixPath(name).parts
    return bool(re.fullmatch(r"[\w.][\w./-]*", name, re.ASCII)) and ".." not in parts and bool(parts)


def name_of(block: Piece) -> str:
    """Return the name of the file that a block shows, or nothing.

    It goes by the block's fence, its first line, the line before it, or else by what it holds.
    """
    labels = [block.language]
    first_line = block.text[:300].partition("\n")[0]
    if _SHORT_COMMENT.fullmatch(first_line):
        labels.append(first_line)
    if not _INTRODUCES_OUTPUT.search(block.caption):
        labels.append(block.caption[-200:])
    for label in labels:
        names = FILE.findall(label)
        if names and is_safe(names[-1]) and _may_hold(names[-1], block):
            return str(names[-1])
    for section, name in _FILE_BY_SECTION.items():
        if re.search(rf"(?m)^\[({section})", block.text):
            return name
    return ""


def suffix_of(block: Piece) -> str:
    """Return the file suffix for a block's language. A block with no language is taken for Python."""
    word = re.split(r"\W", block.language)[0][:10]
    return _SUFFIX_BY_LANGUAGE.get(word, word)


def _may_hold(name: str, block: Piece) -> bool:
    """Return whether a file of that name may hold the block. People fence anything as text or as Python."""
    return not block.language or is_of_kind(name, block) or suffix_of(block) in ("text", "txt", "ini", "py")


def is_of_kind(name: str, block: Piece) -> bool:
    """Return whether a file's suffix is that of the block's language."""
    suffix = name.rpartition(".")[2]
    return _SUFFIX_BY_LANGUAGE.get(suffix, suffix) == suffix_of(block)


def files_read_by(code: str, strings: Iterable[str]) -> list[str]:
    """Return those of a script's strings that name a file which it does not seem to write."""
    names = [text for text in dict.fromkeys(strings) if FILE.fullmatch(text) and "://" not in text]
    return [name for name in names[:50] if not _seems_to_write(code, name)]


def _seems_to_write(code: str, name: str) -> bool:
    """Return whether some line has both the file's name and a word for writing."""
    return any(name in line and _WRITES.search(line) for line in code.split("\n"))


def packages_for(code: str, files: Mapping[str, str]) -> tuple[str, ...]:
    """Return the packages that the code and the files import, less the files themselves."""
    local = {package_of(re.split(r"[/.]", name)[0]) for name in files}
    lines = lines_of("\n".join([code, *files.values()]))
    return tuple(name for name in imported(lines) if name not in local)


def code_to_write(files: Mapping[str, str]) -> Iterator[str]:
    """Yield the Python statements that make the files."""
    if files:
        yield "import pathlib\n"
    for name, text in files.items():
        if "/" in name:
            yield f"pathlib.Path({name!r}).parent.mkdir(parents=True, exist_ok=True)"
        yield f'pathlib.Path({name!r}).write_text({string_literal(text)}, encoding="utf-8")'


def string_literal(text: str) -> str:
    """Return Python source for a text: in triple quotes where it can be, so that it stays readable."""
    is_printable = text.replace("\n", "").replace("\t", "").isprintable()
    if not text.endswith("\n") or not is_printable:
        return repr(text)
    for quotes in ("'''", '"""'):
        if quotes in text:
            continue
        if "\\" in text:
            return f"r{quotes}{text}{quotes}"
        return f"{quotes}\\\n{text}{quotes}"
    return repr(text)
