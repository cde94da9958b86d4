"""Drafts that write a report's files and run a command on them."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence

from vbisect.triage.reading.files import (
    FILE,
    code_to_write,
    files_read_by,
    is_of_kind,
    is_safe,
    packages_for,
    string_literal,
    suffix_of,
)
from vbisect.triage.reading.material import Material
from vbisect.triage.reading.names import TOOLS
from vbisect.triage.reading.shell_sessions import ShellSession, program_of
from vbisect.triage.reading.symptom import Draft

_MOST_INPUTS = 2
_TRIVIAL_FILE = '"""An example."""\n\n\ndef test_example():\n    """Pass."""\n'
_SUBCOMMANDS = {"ruff": ("check --no-cache --fix", "format --no-cache"), "sqlfluff": ("lint", "fix")}
_INPUT_SUFFIXES = ("py", "pyi", "sql", "md", "yaml", "toml", "html", "rst")
# Apart from the repro, which a linter would otherwise read too.
_IN_A_FOLDER = 'import os, subprocess, sys\n\nos.makedirs("work", exist_ok=True)\nos.chdir("work")'
# "python bug.py", "pytest -q"
_ONLY_RUNS_A_SCRIPT = re.compile(r"(python|pytest(?: -\w+)*)(?: \S+\.py)?")
# "> a.txt", "touch a.txt", "-o a.txt"
_WRITTEN_FILE = re.compile(r"(?:> ?|touch |-o )(\S+)")


def drafts_of_session(session: ShellSession, material: Material) -> Iterator[Draft]:
    """Yield drafts that run a session's commands. If they lack one file, the report's unnamed blocks stand for it."""
    text = "\n".join(session.commands)
    if material.snippets and _ONLY_RUNS_A_SCRIPT.fullmatch(text):
        return  # the script's own draft does that better
    given = {*material.files, *_WRITTEN_FILE.findall(text)}
    lacking = [name for name in files_read_by(text, FILE.findall(text)) if name.removeprefix("./") not in given]
    contents = []
    if len(lacking) == 1 and is_safe(lacking[0]) and " -c " not in text:
        contents = [block.text for block in material.unnamed if is_of_kind(lacking[0], block)]
    for content in contents[:_MOST_INPUTS]:
        yield _command_draft(session.commands, material.files | {lacking[0]: content})
    if not contents:
        yield dataclasses.replace(_command_draft(session.commands, material.files), absent=tuple(lacking))


def drafts_of_tool_input(tool: str, material: Material) -> Iterator[Draft]:
    """Yield drafts that give one of the report's blocks to a tool, as a file."""
    for name, text in _input_files(tool, material)[:_MOST_INPUTS]:
        for subcommand in _SUBCOMMANDS.get(tool, ("",)):
            command = " ".join(word for word in (tool, subcommand, name) if word)
            draft = _command_draft([command], material.files | {name: text})
            yield dataclasses.replace(draft, mends=(f"its code is given to `{tool}` as a file",))


def drafts_of_trivial_input(suspects: Sequence[str], plugins: Sequence[str]) -> Iterator[Draft]:
    """Yield drafts that run a tool or a plugin on a harmless file. A report with no code may mean any input."""
    for name in suspects:
        host, _, own_name = name.partition("-")
        commands = []
        if name in TOOLS:
            commands = [f"{name} {subcommand} test_example.py" for subcommand in _SUBCOMMANDS.get(name, ("",))]
        elif name in plugins and host in TOOLS:
            commands = [f"{host} test_example.py"]
            if host == "pytest":  # many of its plugins are switched on by their own name
                commands.append(f"pytest --{own_name} test_example.py")
        for command in commands:
            draft = _command_draft([" ".join(command.split())], {"test_example.py": _TRIVIAL_FILE}).needing(name)
            # On such a file, to fail is the bug, and what is printed says nothing.
            origin = f"it runs `{host}` on a harmless file"
            yield dataclasses.replace(draft, origin=origin, fallback=None, only_fails=True)


def _input_files(tool: str, material: Material) -> list[tuple[str, str]]:
    """Return the name and text of each file that may be the tool's input."""
    inputs = [(name, text) for name, text in material.files.items() if name.endswith((".py", ".pyi"))]
    stem = _quoted_stem(material.lines)
    code_blocks = {snippet.block for snippet in material.snippets}
    for block in material.unnamed:
        may_be_input = block.language or block in code_blocks or tool in TOOLS
        if may_be_input and suffix_of(block) in _INPUT_SUFFIXES:
            inputs.append((f"{stem}.{suffix_of(block)}", block.text))
    return inputs


def _quoted_stem(lines: Sequence[str]) -> str:
    """Return a name for an input file: that in the findings which the report quotes, since they may depend on it."""
    for line in lines:
        if finding := re.match(r"(\w+)\.py:\d+:", line, re.ASCII):
            return finding[1]
    return "example"


def _command_draft(commands: Sequence[str], files: Mapping[str, str]) -> Draft:
    """Return a draft that writes the files and runs the commands, with a fallback that ignores their exit status."""
    text = "\n".join(commands)
    if "\n" in text:
        text += "\n"
    head = "\n".join([_IN_A_FOLDER, *code_to_write(files), f"command = {string_literal(text)}"])
    strict = f'{head}\nsys.exit(subprocess.call(["bash", "-ec", command]))\n'
    lenient = f'{head}\nsubprocess.call(["bash", "-c", command], stderr=subprocess.STDOUT)\n'
    draft = Draft(strict, fallback=Draft(lenient, mends=("the command's exit status is ignored",)))
    needs = ShellSession(tuple(commands), {}).packages
    if any(program_of(command) in ("python", "pytest") for command in commands):
        needs += packages_for(text, files)
    return draft.needing(*needs)
