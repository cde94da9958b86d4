"""Drafts that run a report's Python code."""

import re
from collections.abc import Iterator, Mapping, Sequence

from vbisect.model import python_code
from vbisect.triage.reading import syntax
from vbisect.triage.reading.document import Piece
from vbisect.triage.reading.files import code_to_write, files_read_by, is_of_kind, is_safe, name_of, packages_for
from vbisect.triage.reading.loose_code import printing_expressions
from vbisect.triage.reading.material import Material
from vbisect.triage.reading.snippets import LOOP_SECONDS, Snippet, forgotten_imports, with_loops_ending
from vbisect.triage.reading.symptom import Draft, Symptom

_PLUGIN_BY_USE = {
    r"mark\.asyncio|pytest_asyncio": "pytest-asyncio",
    r"\bmocker\b": "pytest-mock",
    r"mark\.anyio": "anyio",
}
_SCRIPT_HEADER = re.compile(r"(?m)^# /// script")
_RUN_TESTS = 'if __name__ == "__main__":\n    import sys, pytest\n    sys.exit(pytest.main([__file__, "-q"{}]))\n'


def drafts_of_snippet(
    snippet: Snippet, material: Material, symptom: Symptom, suspects: Sequence[str]
) -> Iterator[Draft]:
    """Yield each way of running a snippet that may show the symptom, the likeliest first."""
    draft = _mended_draft(snippet, material, symptom, suspects)
    tree = python_code.parse(draft.script)
    if tree and syntax.has_tests(tree):
        yield from _pytest_drafts(draft)
        return
    if tree and (function := syntax.uncalled_function(tree)):
        draft = draft.changed(f"{draft.script}\n{function}()\n", f"`{function}` is called")
    main_complaints = symptom.headline or symptom.complaints
    if symptom.exceptions or {"crash", "hang", "time", "memory"} & main_complaints:
        yield draft  # printing could get in the way
    printing_script = syntax.showing_values(draft.script, shows_none=symptom.quotes("None"))
    if snippet.is_session:
        yield draft.changed(printing_script)  # the prompt printed them too
    else:
        yield draft.changed(printing_script, "bare expressions are printed")
    naming_script = printing_expressions(printing_script, material.expressions)
    if naming_script != printing_script:
        yield draft.changed(naming_script, "what the text names is printed")
    yield from drafts_raising_warning(draft, symptom)


def drafts_raising_warning(draft: Draft, symptom: Symptom) -> Iterator[Draft]:
    """Yield a draft in which the first warning that the report quotes is an error, if it quotes any."""
    warnings = [error for error in symptom.errors if error not in symptom.exceptions]
    for warning in warnings[:1]:
        first_words = re.findall(r"\w+", warning.message, re.ASCII)[:4]
        pattern = r"\W*" + r"\W+".join(first_words)
        head = ["import warnings", f'warnings.filterwarnings("error", r"{pattern}")']
        yield draft.changed(syntax.with_head(draft.script, head), "the reported warning is raised")


def _mended_draft(snippet: Snippet, material: Material, symptom: Symptom, suspects: Sequence[str]) -> Draft:
    """Return the snippet as a whole script: with its imports, its input files, and an end to its loops."""
    # Its own header could name a folder or a URL to install.
    code = _SCRIPT_HEADER.sub("# script", snippet.code)
    draft = Draft(syntax.without_setup(code), mends=snippet.mends)
    imports = list(forgotten_imports(draft.script, suspects))
    draft = draft.changed(syntax.with_head(draft.script, imports), f"added `{'; '.join(imports)}`")
    if not {"hang", "memory"} & symptom.complaints:
        draft = draft.changed(with_loops_ending(draft.script), f"the endless loop ends after {LOOP_SECONDS} s")

    code = draft.script
    names_read = []
    if tree := python_code.parse(code):
        names_read = files_read_by(code, syntax.strings_in(tree))
    files = _files_for(code, names_read, material, snippet.block)
    return Draft(
        script=syntax.with_head(code, code_to_write(files)),
        needs=packages_for(code, files),
        mends=draft.mends,
        unknown=tuple(syntax.undefined_names(code)),
        absent=_lacking(names_read, files),
    )


def _files_for(code: str, names_read: Sequence[str], material: Material, code_block: Piece) -> Mapping[str, str]:
    """Return the report's files that the code may use. If it lacks just one, the only block of that kind is taken."""
    taken = (name_of(code_block), "repro.py", "matrix.toml")
    files = {name: text for name, text in material.files.items() if name not in taken and _may_use(code, name)}
    lacking = _lacking(names_read, files)
    if len(lacking) != 1:
        return files
    name = lacking[0]
    fitting = [block for block in material.unnamed if block.language and is_of_kind(name, block)]
    if len(fitting) == 1 and is_safe(name) and not name.endswith(".py") and name not in taken:
        files[name.removeprefix("./")] = fitting[0].text
    return files


def _lacking(names: Sequence[str], files: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names that are not among the files."""
    return tuple(name for name in names if name.removeprefix("./") not in files)


def _may_use(code: str, name: str) -> bool:
    """Return whether the code may use a file. Only a module that it neither imports nor names is ruled out."""
    if not name.endswith(".py") or name == "conftest.py" or name in code:
        return True
    module = re.escape(name.removesuffix(".py").replace("/", "."))
    return bool(re.search(rf"\b(from|import) \.?{module}\b", code))


def _pytest_drafts(draft: Draft) -> Iterator[Draft]:
    """Yield drafts that run the script's tests with pytest."""
    plugins = [name for pattern, name in _PLUGIN_BY_USE.items() if re.search(pattern, draft.script)]
    draft = draft.needing("pytest", *plugins)
    if "skip" in draft.script.lower():
        script = f"{draft.script}\n\ndef test_nothing():\n    pass\n"
        draft = draft.changed(script, "a test was added, so that skipping the others passes")
    yield draft.changed(syntax.with_head(draft.script, [_RUN_TESTS.format("")]))
    if "async def" in draft.script:
        script = syntax.with_head(draft.script, [_RUN_TESTS.format(', "-o", "asyncio_mode=auto"')])
        yield draft.changed(script, "pytest gets `asyncio_mode=auto`").needing("pytest-asyncio")
