"""A report's blocks, sorted into code, commands, files and the rest."""

import itertools
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from vbisect.model import python_code
from vbisect.model.modules import PACKAGES
from vbisect.triage.reading import names, syntax
from vbisect.triage.reading.document import Document, Piece, lines_of
from vbisect.triage.reading.files import name_of
from vbisect.triage.reading.loose_code import expressions_in, loose_scripts
from vbisect.triage.reading.shell_sessions import ShellSession, inline_code, inline_commands, session_in
from vbisect.triage.reading.snippets import ALIASES, Snippet, snippet_in
from vbisect.triage.reading.symptom import error_in
from vbisect.triage.reading.transcripts import loops_for
from vbisect.triage.reading.versions import is_row

_MOST_BLOCKS = 30
_MOST_INLINE = 3
_MOST_INPUTS = 2
_IS_INPUT = re.compile(r"(?i)input|template|example|query|source|reproduc")
_IS_RESULT = re.compile(r"(?i)output|result|actual|expect|error|version")
# An import or a definition, perhaps after a comment.
_STARTS_LIKE_PYTHON = re.compile(r"\s*(#.*\s*)?(import|from|def|class) ")
# A traceback, or what `pip show` prints.
_OUTPUT = re.compile(r'Traceback \(most recent|^ {0,20}File ".{1,300}", line \d|^Name: .*\nVersion: ', re.MULTILINE)


@dataclass
class Material:
    """What a report has to make a repro of."""

    lines: list[str] = field(default_factory=list)
    snippets: list[Snippet] = field(default_factory=list)
    sessions: list[ShellSession] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    expressions: list[str] = field(default_factory=list)  # that its prose names
    quoted_lines: list[str] = field(default_factory=list)  # lines of prose that are all in backticks
    unnamed: list[Piece] = field(default_factory=list)  # blocks that may be a file, or what the code gives

    @property
    def has_values(self) -> bool:
        """Return whether the report seems to quote what its code or its commands give."""
        if any(snippet.has_output for snippet in self.snippets):
            return True
        if any(session.has_output for session in self.sessions):
            return True
        code_blocks = {snippet.block for snippet in self.snippets}
        return any(block not in code_blocks and "version" not in block.caption.lower() for block in self.unnamed)

    @property
    def unimported(self) -> list[str]:
        """Return the packages that its code may use with no import, as a report in their own tracker does."""
        modules = []
        for snippet in self.snippets:
            for name in syntax.undefined_names(snippet.code):
                is_called_into = re.search(rf"\b{name}(\.\w+){{1,4}}\(", snippet.code)
                is_class = name[0].isupper() and name not in PACKAGES
                if is_called_into and not is_class and (len(name) > 3 or name in ALIASES):
                    modules.append(ALIASES.get(name, name))
        return names.packages_of(modules)[:_MOST_INLINE]

    @property
    def inputs(self) -> list[str]:
        """Return the blocks that are likeliest to be input for a package; none if there is code."""
        if self.snippets or self.sessions:
            return []
        blocks = [block for block in self.unnamed if not block.is_wish and not _IS_RESULT.search(block.caption)]
        blocks.sort(key=lambda block: not _IS_INPUT.search(block.caption))
        return [*self.files.values(), *(block.text for block in blocks), *self.quoted_lines[:1]][:_MOST_INPUTS]

    @property
    def programs(self) -> list[str]:
        """Return the packages whose programs its commands may run."""
        packages = []
        for session in self.sessions:
            packages += session.packages
        return list(dict.fromkeys(packages))


def material_of(document: Document, packages: Iterable[str]) -> Material:
    """Return a report's code, commands and files. A line that starts with one of the packages may be a command."""
    material = Material(document.lines)
    programs = {"python", "pytest", *packages}
    loops = loops_for("\n".join(material.lines))
    blocks = [block for block in document.blocks if len(block.text) <= python_code.LONGEST]
    for block in blocks[:_MOST_BLOCKS]:
        _add_block(material, block, programs, loops)
    for command in itertools.islice(inline_commands(document.prose, programs), _MOST_INLINE):
        material.sessions.append(ShellSession((command,), {}))
    material.quoted_lines = re.findall(r"(?m)^`([^`\n]{1,2000})`$", document.prose)
    material.expressions = expressions_in(document.prose)
    if not material.snippets:
        calls = [text for text in inline_code(document.prose) if re.match(r"[\w.]+\(.+\)", text)]
        calls += [line for line in document.prose.split("\n") if re.fullmatch(r"\w+\.[\w.]+\(.+\)", line)]
        calls += re.findall(r"^[\w.]+\(.+\)", document.title)
        scripts = [*loose_scripts(document.prose, programs), *calls[:_MOST_INLINE]]
        for script in list(dict.fromkeys(scripts))[:_MOST_INLINE]:
            if snippet := snippet_in(Piece(script, is_block=True), loops):
                material.snippets.append(snippet)
    return material


def _add_block(material: Material, block: Piece, programs: Collection[str], loops: int) -> None:
    """Add a block to the material as what it seems to be. Code may be a file as well."""
    snippet = snippet_in(block, loops)
    session = session_in(block, programs)
    is_surely_python = snippet and (snippet.is_session or _STARTS_LIKE_PYTHON.match(block.text))
    if not is_surely_python and (session.commands or session.files):
        _add_session(material, session, loops)
        return
    if snippet:
        material.snippets.append(snippet)
    if (snippet and snippet.is_session) or _OUTPUT.search(block.text):
        return
    if name := name_of(block):
        content = block.text
        if snippet and name.endswith(".py"):
            content = snippet.code
        material.files.setdefault(name, content)
    elif _may_be_file_or_result(block, is_code=snippet is not None):
        material.unnamed.append(block)


def _add_session(material: Material, session: ShellSession, loops: int) -> None:
    """Add a shell session's commands to the material, with the files and scripts that it shows."""
    if session.commands:
        material.sessions.append(session)
    material.files |= session.files
    for name, text in session.files.items():
        if not name.endswith(".py"):
            continue
        if snippet := snippet_in(Piece(text, is_block=True, language=f"py {name}"), loops):
            material.snippets.append(snippet)


def _may_be_file_or_result(block: Piece, *, is_code: bool) -> bool:
    """Return whether a block has words, and is no error, list of versions or command to install."""
    lines = lines_of(block.text)
    if not re.search(r"\w", block.text) or error_in(lines[0][:80]):
        return False
    if is_code:
        return True
    return not any(map(is_row, lines)) and not names.installed(lines)
