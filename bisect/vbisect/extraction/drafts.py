"""Scripts that may show a report's bug, the likeliest first."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from vbisect.extraction import names, syntax
from vbisect.extraction.document import Piece, lines_of
from vbisect.extraction.files import FILE, is_of_kind, is_safe, literal, name_of, read_by, suffix_of, writing
from vbisect.extraction.material import Material
from vbisect.extraction.snippets import LOOP_SECONDS, Snippet, forgotten_imports, with_an_end, with_context
from vbisect.extraction.terminal import Session, program_of
from vbisect.model.modules import module_of
from vbisect.model.symptom import Draft, Symptom

_MOST_DRAFTS, _MOST_INPUTS = 8, 2
_FOR_TESTS = {r"mark\.asyncio|pytest_asyncio": "pytest-asyncio", r"\bmocker\b": "pytest-mock", r"mark\.anyio": "anyio"}
_SUBCOMMANDS = {"ruff": ("check --no-cache --fix", "format --no-cache"), "sqlfluff": ("lint", "fix")}
_SCRIPT_HEADER = re.compile(r"(?m)^# /// script[ \t]*$")
_RUN_TESTS = 'if __name__ == "__main__":\n    import sys, pytest\n    sys.exit(pytest.main([__file__, "-q"{}]))\n'
_IN_A_FOLDER = 'import os, subprocess, sys\n\nos.makedirs("work", exist_ok=True)\nos.chdir("work")'


def drafts_of(material: Material, symptom: Symptom, suspects: Sequence[str], plugins: Sequence[str]) -> list[Draft]:
    """`suspects` are the likeliest first."""
    snippets = [with_context(snippet, material.snippets[:at]) for at, snippet in enumerate(material.snippets)]
    snippets.sort(key=lambda each: _unlikeliness(each, suspects))
    scripts = [list(_of_snippet(each, material, symptom, suspects)) for each in snippets[:_MOST_DRAFTS]]
    used = {name for drafts in scripts for draft in drafts for name in draft.needs}
    sessions = [draft for session in material.sessions[:_MOST_DRAFTS] for draft in _of_session(session, material)]
    # Code that never uses the package may be input for its command.
    tools = [
        draft
        for name in suspects[:1]
        if name in names.TOOLS or not used
        for draft in _as_input(name, material)
        if name not in used
    ]
    rounds = [draft for drafts in itertools.zip_longest(*scripts) for draft in drafts if draft]
    drafts = [draft for draft in [*sessions, *tools, *rounds] if draft.needs][: _MOST_DRAFTS - 1]
    imports = list(_of_traceback(material.lines, symptom, [] if used or sessions else suspects))
    # What seemed to be input for a command may as well be the error's text.
    drafts = (
        [*drafts, *imports] if used or sessions or {*suspects[:1]} & {*names.TOOLS} else [*imports, *drafts, *rounds]
    )
    distinct = {draft.script: draft for draft in reversed(drafts)}
    return [_with_plugins(draft, plugins) for draft in drafts if distinct[draft.script] is draft][:_MOST_DRAFTS]


def _unlikeliness(snippet: Snippet, suspects: Sequence[str]) -> tuple[bool, ...]:
    tree = syntax.parse(snippet.code)
    is_other = bool(re.search(r"(?i)work-?around|\bfix|instead|solution|\bsource\b|\bcause", snippet.block.lead))
    return is_other, not {*names.imported(lines_of(snippet.code))} & {*suspects}, bool(tree and syntax.free_names(tree))


def _of_snippet(snippet: Snippet, material: Material, symptom: Symptom, suspects: Sequence[str]) -> Iterator[Draft]:
    # Its own header could name a folder or a URL to install.
    code, mends = syntax.without_setup(_SCRIPT_HEADER.sub("#", snippet.code)), list(snippet.mends)
    if imports := list(forgotten_imports(code, suspects)):
        code = syntax.with_head(code, imports)
        mends.append(f"added `{'; '.join(imports)}`")
    if not {"hang", "memory"} & symptom.complaints and (ending := with_an_end(code)) != code:
        code = ending
        mends.append(f"the endless loop ends after {LOOP_SECONDS} s")
    tree = syntax.parse(code)
    files, absent = _inputs(code, read_by(code, syntax.strings_in(tree)) if tree else [], material, snippet.block)
    local = {re.split(r"[/.]", name)[0].replace("_", "-") for name in files}
    needs = [name for name in names.imported(lines_of(code) + lines_of("\n".join(files.values()))) if name not in local]
    draft = Draft(
        syntax.with_head(code, writing(files)),
        tuple(needs),
        tuple(mends),
        tuple(syntax.free_names(tree) if tree else ()),
        absent,
    )
    if tree and syntax.has_tests(tree):
        yield from _under_pytest(draft)
        return
    shown = _changed(
        draft, syntax.showing_values(draft.script), "" if snippet.is_session else "bare expressions are printed"
    )
    is_silent = symptom.exceptions or {"crash", "hang", "time", "memory"} & (symptom.headline or symptom.complaints)
    yield from [draft, shown] if is_silent else [shown]
    for warning in [error for error in symptom.errors if error not in symptom.exceptions][:1]:
        pattern = r"\W*" + r"\W+".join(re.findall(r"\w+", warning.message, re.ASCII)[:4])
        head = ["import warnings", f'warnings.filterwarnings("error", r"{pattern}")']
        yield _changed(draft, syntax.with_head(draft.script, head), "the reported warning is raised")


def _changed(draft: Draft, script: str, mend: str) -> Draft:
    return dataclasses.replace(
        draft, script=script, mends=(*draft.mends, mend) if mend and script != draft.script else draft.mends
    )


def _inputs(code: str, named: Sequence[str], material: Material, own: Piece) -> tuple[dict[str, str], tuple[str, ...]]:
    """The files that a script needs and the report has; and those that it lacks."""
    shown = {
        name: text for name, text in material.files.items() if name not in (name_of(own), "repro.py", "matrix.toml")
    }
    files = {
        name: text
        for name, text in shown.items()
        if name in code
        or not name.endswith(".py")
        or re.search(rf"(?m)^\s*(from|import) \.?{re.escape(name[:-3].replace('/', '.'))}\b", code)
        or name == "conftest.py"
    }
    lacking = [name for name in named if name.removeprefix("./") not in files]
    for name in lacking:
        fitting = [block for block in material.unnamed if block != own and block.language and is_of_kind(name, block)]
        if len(fitting) == len(lacking) == 1 and is_safe(name) and not name.endswith(".py"):
            files[name] = fitting[0].text
    return files, tuple(name for name in lacking if name not in files)


def _under_pytest(draft: Draft) -> Iterator[Draft]:
    needs = (
        "pytest",
        *draft.needs,
        *(name for pattern, name in _FOR_TESTS.items() if re.search(pattern, draft.script)),
    )
    draft = dataclasses.replace(draft, needs=tuple(dict.fromkeys(needs)))
    if "skip" in draft.script.lower():
        draft = _changed(
            draft,
            f"{draft.script}\n\ndef test_nothing():\n    pass\n",
            "a test was added, so that skipping the others passes",
        )
    yield _changed(draft, syntax.with_head(draft.script, [_RUN_TESTS.format("")]), "")
    if "async def" in draft.script:
        script = syntax.with_head(draft.script, [_RUN_TESTS.format(', "-o", "asyncio_mode=auto"')])
        yield dataclasses.replace(
            _changed(draft, script, "pytest gets `asyncio_mode=auto`"),
            needs=tuple(dict.fromkeys([*needs, "pytest-asyncio"])),
        )


def _of_session(session: Session, material: Material) -> Iterator[Draft]:
    text = "\n".join(session.commands)
    made = re.findall(r"(?:> ?|touch |-o )(\S+)", text)
    firsts = " ".join(command.partition("\n")[0] for command in session.commands if " -c " not in command)
    lacking = [
        name for name in dict.fromkeys(FILE.findall(firsts)) if name.removeprefix("./") not in [*material.files, *made]
    ]
    is_plain = re.fullmatch(r"(python|pytest(?: -\w+)*)(?: \S+\.py)?", text)
    if is_plain and material.snippets:  # which the script's own draft does better
        return
    fitting = [
        block.text
        for block in material.unnamed
        if len(lacking) == 1 and is_safe(lacking[0]) and is_of_kind(lacking[0], block)
    ]
    for content in fitting[:_MOST_INPUTS]:
        yield _running(session.commands, material.files | {lacking[0]: content})
    if not fitting:
        yield dataclasses.replace(_running(session.commands, material.files), absent=tuple(lacking))


def _as_input(tool: str, material: Material) -> Iterator[Draft]:
    if tool in material.programs:
        return
    sources = [name for name in material.files if name.endswith((".py", ".pyi"))]
    stem = next(
        (
            name.rpartition(".")[0]
            for line in material.lines
            if (found := re.match(r"(\w+\.py):\d+:", line, re.ASCII))
            for name in found.groups()
        ),
        "example",
    )
    blocks = [block for block in material.unnamed if re.fullmatch("py|pyi|sql|md|yaml|toml|html|rst", suffix_of(block))]
    inputs = [(name, material.files[name]) for name in sources] + [(f"{stem}.{suffix_of(b)}", b.text) for b in blocks]
    for (name, text), words in itertools.product(inputs[:_MOST_INPUTS], _SUBCOMMANDS.get(tool, ("",))):
        draft = _running([" ".join(filter(None, [tool, words, name]))], material.files | {name: text})
        yield dataclasses.replace(draft, mends=(f"its code is given to `{tool}` as a file",))


def _running(commands: Sequence[str], files: Mapping[str, str]) -> Draft:
    text = "\n".join(commands) + ("\n" if len(commands) > 1 or "\n" in commands[0] else "")
    head = "\n".join([_IN_A_FOLDER, *writing(files), f"command = {literal(text)}"])
    local = {re.split(r"[/.]", name)[0].replace("_", "-") for name in files}
    runs_code = any(program_of(command) in ("python", "pytest") for command in commands)
    imported = names.imported(lines_of("\n".join([text, *files.values()]))) if runs_code else []
    programs = Session(tuple(commands), {}).packages
    needs = tuple(name for name in dict.fromkeys([*programs, *imported]) if name not in local)
    lenient = f'{head}\nsubprocess.call(["bash", "-c", command], stderr=subprocess.STDOUT)\n'
    fallback = Draft(lenient, needs, ("the command's exit status is ignored",))
    return Draft(f'{head}\nsys.exit(subprocess.call(["bash", "-ec", command]))\n', needs, fallback=fallback)


def _of_traceback(lines: Sequence[str], symptom: Symptom, suspects: Sequence[str]) -> Iterator[Draft]:
    """An error may need no more than an import."""
    if not symptom.exceptions and "crash" not in symptom.complaints:
        return
    frames = [(found[1], line) for line in lines if (found := names.FRAME.search(line))]
    loading = [path for path, line in frames if "in <module>" in line and not path.endswith("__main__")]
    statements = [
        f"import {re.sub(r'[^A-Za-z0-9_]+', '.', path).removesuffix('.__init__')}"
        for path in loading[:1] + loading[-1:]
    ]
    statements += [f"import {module_of(name)}" for name in suspects[:1] if not loading]
    for error in symptom.exceptions if not frames else ():
        if found := re.match(r"cannot import name '(\w+)' from '([\w.]+)'", error.message, re.ASCII):
            statements.append(f"from {found[2]} import {found[1]}")
    for statement in dict.fromkeys(statements):
        if syntax.parse(statement):
            yield Draft(f"{statement}\n", tuple(names.imported([statement])), ("it only imports the module",))


def _with_plugins(draft: Draft, plugins: Sequence[str]) -> Draft:
    own = [name for name in plugins if name.partition("-")[0] in draft.needs]
    return dataclasses.replace(
        draft,
        needs=tuple(dict.fromkeys([*draft.needs, *own])),
        fallback=draft.fallback and _with_plugins(draft.fallback, plugins),
    )
