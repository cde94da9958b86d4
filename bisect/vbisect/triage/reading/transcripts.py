"""Sessions at Python's or IPython's prompt, as plain code."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from vbisect.model.python_code import parse

# ">>> ", "In [1]: "
PROMPT = re.compile(r"^ {0,8}(?:>>>|In ?\[[\d ]*\]:)(?: |$)", re.MULTILINE)
_CONTINUED = re.compile(r" *\.\.\.:?(?: |$)")
# "1.5 ms ± 20 µs per loop", "3 usec per loop"
_PER_LOOP = re.compile(r"(?<![\d.])(?<!± )(\d{1,6}(?:\.\d{1,9})?) ?([nµμum]?)s(?: ±|ec per loop| per loop)")
_SCALES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0}
_PROFILING_MAGIC = re.compile(r"^( *)%(?:time|memit|prun) ")
_OTHER_MAGIC = re.compile(r"%%?[a-z]+\b|![a-z]")
# "%timeit -n 10 go()", "%%timeit"
_TIMEIT = re.compile(r"( *)%(%?)timeit\b(?: +-[nr] ?\d+| +-[oqtc]\b)* *(.*)")
_MEASURED_SECONDS = 0.3
_USUAL_LOOPS = 1000
_LONGEST_BARE_STATEMENT = 40  # lines


class Transcript(NamedTuple):
    """The code that was typed at a prompt, and whether anything was printed in between."""

    code: str
    has_output: bool


def read_transcript(text: str) -> Transcript:
    """Return the statements of a session, less their prompts and their output."""
    before_first_prompt, *entries = PROMPT.split(text)
    statements = []
    if "import " in before_first_prompt and parse(before_first_prompt):
        statements.append(before_first_prompt)
    has_output = False
    for entry in entries:
        statement, output = _split_entry(entry)
        if statement:
            statements.append(statement)
        if output.strip():
            has_output = True
    return Transcript("\n".join(statements) + "\n", has_output)


def _split_entry(entry: str) -> tuple[str, str]:
    """Return the statement and the output in the text between two prompts."""
    first, *rest = entry.split("\n")
    lines = [first]
    for line in itertools.takewhile(_CONTINUED.match, rest):
        lines.append(_CONTINUED.sub("", line, count=1))
    lines += _unprompted_lines(lines, rest[len(lines) - 1 :])
    output = rest[len(lines) - 1 :]
    statement = "\n".join(lines)
    if not parse(statement) and parse("".join(lines)):  # IPython wraps a long line, even in a string
        statement = "".join(lines)
    return statement.rstrip(), "\n".join(output)


def _unprompted_lines(lines: Sequence[str], rest: Sequence[str]) -> Sequence[str]:
    """Return the lines at the start of `rest` that complete a statement. People leave out the dots before them."""
    if lines[0].startswith(("%", "!")) or parse("\n".join(lines)):
        return ()
    for count in range(1, min(len(rest), _LONGEST_BARE_STATEMENT) + 1):
        goes_on = count < len(rest) and rest[count].startswith((" ", "\t"))
        if not goes_on and parse("\n".join([*lines, *rest[:count]])):
            return rest[:count]
    return ()


def loops_for(report: str) -> int:
    """Return a round number of loops, enough for the quickest of the reported timings to be measured."""
    seconds = [float(amount) * _SCALES[scale] for amount, scale in _PER_LOOP.findall(report) if float(amount)]
    if not seconds:
        return _USUAL_LOOPS
    loops = _MEASURED_SECONDS / min(seconds)
    rounded = float(f"{loops:.1g}")
    return max(1, int(rounded))


def without_magics(code: str, loops: int) -> str:
    """Return plain Python for IPython's code: `%timeit` becomes a loop, and other magics and `!` commands go."""
    lines = []
    margin = ""  # for the body of `%%timeit`, which ends at a blank line
    for line in code.split("\n"):
        if not line.strip():
            margin = ""
        if timeit := _TIMEIT.match(line):
            indent, is_cell_magic, statement = timeit.groups()
            loop = f"{indent}for _ in range({loops}):"
            if is_cell_magic:
                lines += [statement, loop]
                margin = "    "
            else:
                lines += [loop, textwrap.indent(statement, indent + "    ")]
                margin = ""
            continue
        line = _PROFILING_MAGIC.sub(r"\1", line)
        if not _OTHER_MAGIC.match(line):
            lines.append(margin + line)
    return "\n".join(lines)
