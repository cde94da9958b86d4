"""Shell commands in a report, less those that only set things up."""

import re
import textwrap
from collections.abc import Collection, Iterator
from typing import NamedTuple

from vbisect.model.modules import package_of
from vbisect.triage.reading.document import Piece, lines_of
from vbisect.triage.reading.files import is_safe
from vbisect.triage.reading.names import NAME, is_standard

# "$ ", "(venv) me@box:~$ ", "root@box:/# ", "PS C:\work> ", "> "
_PROMPT = re.compile(
    r"(?:\(\S{1,40}\) ?)?(?:➜  \S{1,80} (?:git:\(\S{1,80}\) )?(?:✗ )?|(?:\[[^\]]{1,80}\]|[\w@:~/.-]{0,120} ?)[$❯➜%] +"
    r"|\w+@\S{1,120}# |(?:PS )?[A-Z]:\\[^>]{0,120}> ?|> ?)(?=[\w./])"
)
# "python3.11", "py.exe"
_INTERPRETER = re.compile(r"(?<![\w./-])(?:python[23][\d.]*|py\.exe|python\.exe)(?= )")
# "uv run ", "time ", ".venv/bin/"
_WRAPPER = re.compile(r"(?<!\S)(?:(?:uv|poetry|pipenv|pdm|pipx) run |uvx |time |[\w./-]{0,120}/bin/)")
# "pip install lib", "cd app", "lib --version", a bare "python"
_SETUP = re.compile(
    r"(pip[3x]?|uv|poetry|pdm|pipenv|conda|mamba|virtualenv|source|\.|cd|git|docker|sudo|apt(-get)?|brew|rm|ls|tree|which"
    r"|uname|curl|wget|deactivate|pyenv|pwd|exit|clear|vim?|nano)\b(?!-)|python\S* -m (pip|venv|virtualenv)\b"
    r"|.*(--version|--bug-report| -V\b|__version__)|i?python[\d.]*$|echo \$\?"
)
# What follows a package's name where that is no command: "24.1", "= 1", ">= 0.4", "version", "is"
_NO_ARGUMENTS = re.compile(r"v?\d|[=:(]|[<>~!]=|[<>] ?\d|version|is\b")
_SHELL_UTILITIES = {"echo", "printf", "cat", "mkdir", "touch", "export"}
_HEREDOC = re.compile(r"""(?<!<)<<-? ?['"]?(\w+)""")
_INLINE = re.compile(r"(?<!`)`([^`\n]{3,300})`(?!`)")


class ShellSession(NamedTuple):
    """The commands of one block, and the files that it shows."""

    commands: tuple[str, ...]
    files: dict[str, str]  # that it shows with `cat`
    has_output: bool = False

    @property
    def packages(self) -> list[str]:
        """Return the packages that its programs may be of."""
        packages = []
        for program in dict.fromkeys(map(program_of, self.commands)):
            if program == "python" or program in _SHELL_UTILITIES or is_standard(program):
                continue
            if re.fullmatch(NAME, program):
                packages.append(package_of(program))
        return packages


def program_of(command: str) -> str:
    """Return the program that a command runs: `lib` for "lib -x", "python -m lib" and "echo 1 | lib"."""
    words = _words_without_variables(command.partition("\n")[0])
    if "|" in words and words[0] in _SHELL_UTILITIES:
        words = words[words.index("|") + 1 :]
    if not words:
        return ""
    if words[:2] == ["python", "-m"] and len(words) > 2:
        return words[2]
    return words[0]


def session_in(block: Piece, programs: Collection[str]) -> ShellSession:
    """Return the commands in a block. With no prompts, only lines that start with one of the `programs` are such."""
    lines = lines_of(textwrap.dedent(block.text))
    has_prompts = any(_prompt_length(line, programs) for line in lines)
    commands: list[str] = []
    files: dict[str, str] = {}
    shown_file = ""  # whose content the next lines are
    has_output = False
    remaining = iter(lines)
    for line in remaining:
        prompt_length = _prompt_length(line, programs)
        is_command = prompt_length > 0
        if not has_prompts:
            is_command = _starts_with_program(line, {*programs, *_SHELL_UTILITIES})
        if not is_command:
            if shown_file:
                files[shown_file] += f"{line}\n"
            elif commands and line.strip():
                has_output = True
            continue
        command = _normalized("\n".join(_lines_of_command(line[prompt_length:], remaining)))
        shown_file = ""
        cat = re.fullmatch(r"(?:cat|type) (\S+)", command)
        if cat and not commands and is_safe(cat[1]):
            shown_file = cat[1]
            files[shown_file] = ""
        elif not _SETUP.match(command) and (command not in commands or "\n" in command):
            commands.append(command)
    if all(program_of(command) in _SHELL_UTILITIES for command in commands):
        commands = []
    return ShellSession(tuple(commands), files, has_output)


def inline_code(prose: str) -> list[str]:
    """Return the distinct texts that stand in backticks."""
    return list(dict.fromkeys(_INLINE.findall(prose)))


def inline_commands(prose: str, programs: Collection[str]) -> Iterator[str]:
    """Yield each text in backticks that runs one of the programs with arguments."""
    for text in inline_code(prose):
        command = _normalized(text.removeprefix("$ "))
        if " " in command and _starts_with_program(command, programs) and not _SETUP.match(command):
            yield command


def _prompt_length(line: str, programs: Collection[str]) -> int:
    """Return the length of the prompt that a line starts with, or 0."""
    prompt = _PROMPT.match(line)
    if not prompt:
        return 0
    # pytest marks a failing line with `>` too.
    if line.startswith(">") and not _starts_with_program(line[prompt.end() :], programs):
        return 0
    return prompt.end()


def _starts_with_program(line: str, programs: Collection[str]) -> bool:
    """Return whether a line runs one of the programs. `black 24.1` is a version, and `black = 1` code."""
    words = _words_without_variables(_normalized(line))
    if not words or line[0] == " " or words[0] not in programs:
        return False
    return len(words) == 1 or not _NO_ARGUMENTS.match(" ".join(words[1:]))


def _words_without_variables(line: str) -> list[str]:
    """Return the words of a command, less those such as `DEBUG=1`."""
    return [word for word in line.split() if not re.match(r"[A-Z_]+=", word)]


def _normalized(command: str) -> str:
    """Return a command without wrappers such as `uv run`, and with `python` for any name of the interpreter."""
    first_line, newline, rest = command.strip().partition("\n")
    first_line = _WRAPPER.sub("", first_line)
    return _INTERPRETER.sub("python", first_line) + newline + rest


def _lines_of_command(first: str, rest: Iterator[str]) -> Iterator[str]:
    """Yield a command's first line, then those of `rest` that a here-document, a quote or a backslash joins to it."""
    line = first
    yield line
    if heredoc := _HEREDOC.search(first):
        for line in rest:
            yield line
            if line.strip() == heredoc[1]:
                return
    open_quote = _open_quote(first)
    while open_quote or line.endswith("\\"):
        next_line = next(rest, None)
        if next_line is None:
            return
        line = next_line
        yield line
        if open_quote and line.count(open_quote) % 2 == 1:
            open_quote = ""


def _open_quote(line: str) -> str:
    """Return the quotation mark after `-c` if the line does not close it, or nothing."""
    opening = re.search(r"""-c (["'])""", line)
    if opening and line.count(opening[1]) % 2 == 1:
        return opening[1]
    return ""
