"""Drafts that give a text from a report, such as a template or a query, to the function of a package that reads it."""

from collections.abc import Iterator, Sequence

from vbisect.model.modules import module_of
from vbisect.triage.reading.files import string_literal
from vbisect.triage.reading.symptom import Draft
from vbisect.triage.survey import Survey

_MOST_CALLS = 3
# What packages call the function that takes a text, by convention.
_READERS = ("safe_load", "loads", "html", "markdown", "transpile", "parse", "Template")


def entry_points_of(package: str, named: Sequence[str]) -> list[str]:
    """Return the names that the function for a text may have: those in the report, the package's own, the usual."""
    return [*named, module_of(package), *_READERS]


def drafts_of_inputs(package: str, inputs: Sequence[str], survey: Survey, named: Sequence[str]) -> Iterator[Draft]:
    """Yield a draft for each input and each of the package's likeliest functions that need just one argument."""
    module = module_of(package)
    at_the_top = {member.name for member in survey.members if member.module == module}
    signatures = {signature.path: signature for signature in reversed(survey.signatures)}
    functions = []
    for name in dict.fromkeys(entry_points_of(package, named)):
        signature = signatures.get(name)
        if signature and signature.parameters and len(signature.required) <= 1:
            functions.append((name not in at_the_top and name not in named, signature))
    functions.sort(key=lambda function: function[0])
    for text in inputs:
        for _, function in functions[:_MOST_CALLS]:
            call = f"{function.path}(text)"
            if function.path == "Template":
                call += ".render()"
            script = f"from {function.module} import {function.path}\n\ntext = {string_literal(text)}\nprint({call})\n"
            origin = f"it gives the report's input to `{function.path}`"
            yield Draft(script, origin=origin, is_guess=True).about(package)
