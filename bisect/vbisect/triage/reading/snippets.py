"""The Python code in a report's blocks, mended where that is safe."""

import ast
import importlib
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from vbisect.model import python_code
from vbisect.model.modules import PACKAGES, package_of
from vbisect.triage.reading import syntax
from vbisect.triage.reading.document import Piece
from vbisect.triage.reading.names import is_standard
from vbisect.triage.reading.transcripts import PROMPT, read_transcript, without_magics

LOOP_SECONDS = 5
_MOST_MENDED_LINES = 25
# What people write after the fence of Python code, if anything.
_PYTHON_LANGUAGES = re.compile(
    r"(i?py(thon)?[23]?|pycon|pytb|python-\w+|text|txt|console|bash|sh|shell|plain\w*)?( .*|:.*)?"
)
# A traceback or one of its frames, a rule, pytest's banner, "Output:"
_END_OF_CODE = re.compile(
    r"(?m)^(?:Traceback \(most recent|-{20}|={5,} |```|Fatal Python error|(?:Output|Result)s?:\s*$"
    r'| *File ".{1,300}", line \d)'
)
# "go()  # 3", or a comment on the line after a print.
_RESULT_IN_COMMENT = re.compile(r"(?m)\) +# *\S|^print.*\n#")
_OPENS_A_BLOCK = re.compile(r"\s*(@|(def|class|for|with|if|while|try)\b.*:$)")
_ASSIGNMENT = re.compile(r"\s*[\w.]+ = ")
# Of a newer or an older Python: "type A = int", "def f[T]", "print 'a'"
_OTHER_SYNTAX = re.compile(r"\s*(type \w+(\[.*\])? = |(async )?(def|class) \w+\[|print [\"'\w])")
# "Import lib", as a phone writes it
_CAPITAL_IMPORT = re.compile(r"(?m)^(Import(?= [a-z][\w.]*( as \w+)?$)|From(?= [\w.]+ import ))")
_ENDLESS = re.compile(r"(?m)^( *)while (?:True|1):")
# Names by which modules go so often that people leave out the import.
ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    "pl": "polars",
    "xr": "xarray",
    "nx": "networkx",
    "pa": "pyarrow",
    "sa": "sqlalchemy",
    "sns": "seaborn",
    "tf": "tensorflow",
    "jnp": "jax.numpy",
    "pytest": "pytest",
}
_COMMON_MODULES = (
    "typing",
    "dataclasses",
    "pathlib",
    "decimal",
    "fractions",
    "enum",
    "collections",
    "io",
    "functools",
    "uuid",
    "datetime",
)


class Snippet(NamedTuple):
    """The Python code of one block."""

    code: str
    block: Piece
    mends: tuple[str, ...] = ()  # how the code differs from the block
    is_session: bool = False  # it was typed at a prompt
    has_output: bool = False  # the block shows what the code gives


def snippet_in(block: Piece, loops: int) -> Snippet | None:
    """Return the code in a block, or None if it has none. `%timeit` becomes a loop of so many rounds."""
    if not _PYTHON_LANGUAGES.fullmatch(block.language) or len(block.text) > python_code.LONGEST:
        return None
    code = _with_python_prompts(textwrap.dedent(block.text))
    code = _CAPITAL_IMPORT.sub(lambda word: word[0].lower(), code)
    code, has_output = _without_prompted_output(code)
    is_session = _is_transcript(code)
    if is_session:
        code, has_output = read_transcript(code)
    elif not python_code.parse(code):
        code = _without_output(code)

    mends = []
    if "%timeit" in code:
        mends.append(f"%timeit became a loop of {loops:,}")
    code, prose_lines = _with_prose_as_comments(without_magics(code, loops))
    if prose_lines == 1:
        mends.append("1 line that is no Python became a comment")
    elif prose_lines > 1:
        mends.append(f"{prose_lines} lines that are no Python became a comment")

    if not _is_code(code, prose_lines, is_loose=block.is_loose):
        return None
    if _RESULT_IN_COMMENT.search(code):
        has_output = True
    return Snippet(code.strip("\n") + "\n", block, tuple(mends), is_session, has_output)


def _with_python_prompts(text: str) -> str:
    """Return a text with `>>>` for each `$`, if all that follows those is calls in Python."""
    typed = re.findall(r"(?m)^\$ (.*)", text)
    if typed and all(re.match(r"import |from |[\w. =]+\(", line) and python_code.parse(line) for line in typed):
        return re.sub(r"(?m)^\$ ", ">>> ", text)
    return text


def _without_prompted_output(text: str) -> tuple[str, bool]:
    """Return a script less the lines after it on which `>>>` marks its output, and whether there were any."""
    script, *marked = PROMPT.split(text)
    tree = python_code.parse(script)
    is_whole_script = tree is not None and any(isinstance(node, ast.Expr) for node in tree.body)
    if marked and is_whole_script and not python_code.parse(read_transcript(text[len(script) :]).code):
        return script, True
    return text, False


def _is_transcript(text: str) -> bool:
    """Return whether a text was typed at a prompt. A prompt after a definition is of a docstring."""
    if not PROMPT.search(text):
        return False
    return not re.search(r"(?m)^(def|class) ", PROMPT.split(text)[0])


def _without_output(text: str) -> str:
    """Return a text up to where output that was pasted after the code begins."""
    if end := _END_OF_CODE.search(text):
        return text[: end.start()]
    return text


def _is_code(code: str, prose_lines: int, *, is_loose: bool) -> bool:
    """Return whether a text is a program, given how many of its lines had to become comments."""
    lines = code.split("\n")
    tree = python_code.parse(code)
    if not tree:  # perhaps it is for another Python than ours
        number = python_code.faulty_line(code)
        return number is not None and number < len(lines) and bool(_OTHER_SYNTAX.match(lines[number]))
    if not syntax.does_something(tree):
        return False
    code_lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    starts_with_import = isinstance(tree.body[0], ast.Import | ast.ImportFrom) and len(tree.body) > 1
    return is_loose or starts_with_import or prose_lines == 0 or prose_lines < len(code_lines)


def _with_prose_as_comments(code: str) -> tuple[str, int]:
    """Return the code with its lines of prose as comments, and their number; unchanged if that is not what it needs."""
    lines = code.split("\n")
    for prose_lines in range(_MOST_MENDED_LINES):
        mended = "\n".join(lines)
        number = python_code.faulty_line(mended)
        if number is None or number >= len(lines):
            return mended, prose_lines
        line = lines[number]
        if not line.strip() or line.startswith("#") or _OTHER_SYNTAX.match(line):
            return mended, prose_lines
        if _OPENS_A_BLOCK.match(line) or _ASSIGNMENT.match(line):
            break  # broken code is no prose
        lines[number] = f"# {line}"
    return code, 0


def with_context(snippet: Snippet, earlier_snippets: Sequence[Snippet]) -> Snippet:
    """Return the snippet after the earlier ones that define its names: a block often goes on from those before it."""
    for earlier in reversed(earlier_snippets):
        earlier_tree = python_code.parse(earlier.code)
        if earlier_tree and syntax.bound_names(earlier_tree).intersection(syntax.undefined_names(snippet.code)):
            mends = (*earlier.mends, *snippet.mends, "blocks were joined")
            snippet = snippet._replace(code=f"{earlier.code}\n{snippet.code}", mends=tuple(dict.fromkeys(mends)))
    return snippet


def forgotten_imports(code: str, packages: Collection[str]) -> Iterator[str]:
    """Yield the missing import statements that go by convention. A run finds the others."""
    for name in syntax.undefined_names(code):
        is_dotted = bool(re.search(rf"(?<![\w.]){name}\.", code))
        if is_dotted and name in ALIASES and ALIASES[name] != name:
            yield f"import {ALIASES[name]} as {name}"
        elif is_dotted and _is_module(name, code, packages):
            yield f"import {name}"
        elif "import *" not in code:
            module = _standard_module_with(name, re.findall(rf"(?<![\w.]){name}\.(\w+)", code))
            if module:
                yield f"from {module} import {name}"


def _is_module(name: str, code: str, packages: Collection[str]) -> bool:
    """Return whether a name in the code means a module, of the standard library or of one of the packages."""
    if name == "datetime" and re.search(r"\bdatetime(\(|\.now)", code):
        return False  # the class of that name
    is_class = name[0].isupper() and name not in PACKAGES
    return (package_of(name) in packages and not is_class) or name in ALIASES or is_standard(name)


def _standard_module_with(name: str, attributes: Collection[str]) -> str:
    """Return the first of the commonly used standard modules that offers the name with these attributes, or nothing."""
    for module in map(importlib.import_module, _COMMON_MODULES):
        is_offered = name in getattr(module, "__all__", dir(module))
        if is_offered and all(hasattr(getattr(module, name, None), attribute) for attribute in attributes):
            return module.__name__
    return ""


def with_loops_ending(code: str) -> str:
    """Return the code with a time limit in place of `while True`, if it has no other way out."""
    if "break" in code or "return" in code or not _ENDLESS.search(code):
        return code
    head = ["from time import time as _now", f"_end = _now() + {LOOP_SECONDS}"]
    return syntax.with_head(_ENDLESS.sub(r"\1while _now() < _end:", code), head)
