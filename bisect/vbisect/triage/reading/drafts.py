"""Scripts that may show a report's bug, the likeliest first."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from vbisect.model import python_code
from vbisect.model.modules import module_of, package_of
from vbisect.triage.reading import names, syntax
from vbisect.triage.reading.command_drafts import drafts_of_session, drafts_of_tool_input, drafts_of_trivial_input
from vbisect.triage.reading.document import lines_of
from vbisect.triage.reading.error_names import module_in, names_in_errors
from vbisect.triage.reading.loose_code import printing_expressions
from vbisect.triage.reading.material import Material
from vbisect.triage.reading.script_drafts import drafts_of_snippet, drafts_raising_warning
from vbisect.triage.reading.snippets import Snippet, with_context
from vbisect.triage.reading.symptom import Draft, Symptom

_MOST_DRAFTS = 8
_MOST_TOOLS = 2
_MOST_CHECKS = 3
_NOT_THE_REPRO = re.compile(r"(?i)work-?around|\bfix|instead|solution|\bsource\b|\bcause")


def drafts_of(
    material: Material, symptom: Symptom, suspects: Sequence[str], plugins: Sequence[str], checks: Sequence[Draft] = ()
) -> list[Draft]:
    """Return the scripts that may show the symptom, the likeliest first. `suspects` are in that order too.

    `checks` are of an interface. The report's own code, and the import that its traceback shows, come before them.
    """
    scripts = _script_drafts(material, symptom, suspects)
    commands: list[Draft] = []
    for session in material.sessions[:_MOST_DRAFTS]:
        commands.extend(drafts_of_session(session, material))
    drafts = [draft for draft in commands + scripts if draft.needs]

    # Code that never uses the package may be input for its command.
    main_suspect = next(iter(suspects), "")
    tool_inputs = []
    if main_suspect and not any(main_suspect in draft.needs for draft in drafts):
        tool_inputs = list(drafts_of_tool_input(main_suspect, material))
    if main_suspect in names.TOOLS:
        drafts = tool_inputs + drafts

    loading = list(_drafts_of_loading(material.lines, symptom))
    checks = [*checks, *_drafts_of_failed_imports(material.lines, symptom)]
    checks = [*checks, *_drafts_of_names_in_errors(symptom, suspects)][:_MOST_CHECKS]
    if drafts:
        drafts = [*drafts[: _MOST_DRAFTS - len(loading) - len(checks)], *loading, *checks]
    else:
        incomplete = [draft.needing(*suspects[:_MOST_TOOLS]) for draft in scripts if draft.unknown]
        drafts = [*loading, *checks, *incomplete]
        if not loading and not checks:
            drafts += _import_drafts([module_of(main_suspect)], symptom)
        drafts += [*tool_inputs, *scripts, *_attribute_drafts(material.expressions, main_suspect, symptom)]
    if not material.snippets and not material.sessions:
        drafts = [*drafts_of_trivial_input(suspects[:_MOST_TOOLS], plugins), *drafts]
    return [_with_plugins(draft, plugins) for draft in _distinct(drafts)[:_MOST_DRAFTS]]


def _script_drafts(material: Material, symptom: Symptom, suspects: Sequence[str]) -> list[Draft]:
    """Return the drafts of the report's Python code: the first of each snippet, then the second of each, and so on."""
    snippets = [with_context(snippet, material.snippets[:index]) for index, snippet in enumerate(material.snippets)]
    snippets.sort(key=lambda snippet: _unlikeliness(snippet, suspects))
    variants = [drafts_of_snippet(snippet, material, symptom, suspects) for snippet in snippets[:_MOST_DRAFTS]]
    drafts = []
    for one_of_each in itertools.zip_longest(*variants):
        drafts += [draft for draft in one_of_each if draft]
    return drafts


def _unlikeliness(snippet: Snippet, suspects: Sequence[str]) -> tuple[bool, ...]:
    """Return a key that sorts first the snippet that is likeliest to be the repro."""
    is_called_something_else = bool(_NOT_THE_REPRO.search(snippet.block.caption))
    imports_no_suspect = set(suspects).isdisjoint(names.imported(lines_of(snippet.code)))
    is_incomplete = bool(syntax.undefined_names(snippet.code))
    return is_called_something_else, imports_no_suspect, is_incomplete


def _distinct(drafts: Sequence[Draft]) -> list[Draft]:
    """Return the first draft with each script."""
    by_script: dict[str, Draft] = {}
    for draft in drafts:
        by_script.setdefault(draft.script, draft)
    return list(by_script.values())


def _with_plugins(draft: Draft, plugins: Sequence[str]) -> Draft:
    """Return the draft, needing also those of the plugins whose tool it needs."""
    return draft.needing(*(name for name in plugins if name.partition("-")[0] in draft.needs))


def _attribute_drafts(expressions: Sequence[str], suspect: str, symptom: Symptom) -> Iterator[Draft]:
    """Yield a draft that prints what the prose names of a package, as in `lib.LIMIT`, if it names anything."""
    code = f"import {module_of(suspect)}\n"
    printing = printing_expressions(code, expressions)
    if suspect and printing != code:
        draft = Draft(printing, (suspect,), origin="it prints what the text names")
        yield draft
        yield from drafts_raising_warning(draft, symptom)


def _drafts_of_failed_imports(lines: Sequence[str], symptom: Symptom) -> Iterator[Draft]:
    """Yield a draft of each import statement at which a traceback ends, as Python 2's error names no module."""
    for line, next_line in itertools.pairwise(lines):
        statement = line.strip()
        if not next_line.lstrip().startswith("ImportError") or not symptom.exceptions:
            continue
        for package in names.imported([statement])[:1]:
            if python_code.parse(statement):
                draft = Draft(f"{statement}\n", origin="it is the import that fails", is_guess=True, only_fails=True)
                yield draft.about(package)


def _drafts_of_names_in_errors(symptom: Symptom, suspects: Sequence[str]) -> Iterator[Draft]:
    """Yield drafts that use a name of which an error or a warning speaks, as in "`np.float_` was removed"."""
    for name in names_in_errors(symptom):
        module = module_in(name)
        script = f"import {module}\n\n{module}.{name.partition('.')[2]}\n"
        if package_of(module) not in suspects or not python_code.parse(script):
            continue
        draft = Draft(script, origin=f"it only uses `{name}`", only_fails=True).about(package_of(module))
        if symptom.exceptions:
            yield dataclasses.replace(draft, is_guess=True)
        yield from drafts_raising_warning(draft, symptom)


def _drafts_of_loading(lines: Sequence[str], symptom: Symptom) -> Iterator[Draft]:
    """Yield drafts that import the outermost and the innermost module that a traceback was loading."""
    modules = _modules_being_loaded(lines)
    return _import_drafts(dict.fromkeys(modules[:1] + modules[-1:]), symptom)


def _import_drafts(modules: Iterable[str], symptom: Symptom) -> Iterator[Draft]:
    """Yield drafts of one import each, since an error may need no more than that."""
    fails_at_import = "failure" in symptom.complaints and symptom.quotes("import")
    for module in modules:
        statement = f"import {module}"
        if not python_code.parse(statement):
            continue
        draft = Draft(f"{statement}\n", tuple(names.imported([statement])), origin=f"it only imports `{module}`")
        if symptom.exceptions or "crash" in symptom.complaints or fails_at_import:
            yield dataclasses.replace(draft, only_fails=True)
        yield from drafts_raising_warning(draft, symptom)


def _modules_being_loaded(lines: Sequence[str]) -> list[str]:
    """Return the installed modules whose top level a traceback passes through, the outermost first."""
    modules = []
    for line in lines:
        frame = names.FRAME.search(line)
        if frame and "in <module>" in line and not frame[1].endswith("__main__"):
            modules.append(re.sub(r"\W+", ".", frame[1]).removesuffix(".__init__"))
    return modules
