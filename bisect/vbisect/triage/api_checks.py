"""Drafts that check one part of a package's interface, for a report that has no code to show its bug.

Each passes only where that part is seen to be there, and fails with Python's own error where it is not.
"""

import re
from collections.abc import Iterable, Iterator

from vbisect.model import python_code
from vbisect.triage.reading import names
from vbisect.triage.reading.api_clues import ApiClues, ApiError
from vbisect.triage.reading.symptom import Draft, Symptom
from vbisect.triage.survey import Attribute, Member, Signature, Survey

_ATTRIBUTE_CHECK = """\
import dis
import inspect

from {module} import {owner}

names = dir({owner})
for base in {owner}.__mro__:
    for method in filter(inspect.isfunction, vars(base).values()):
        names += [step.argval for step in dis.get_instructions(method) if step.opname == "STORE_ATTR"]
if "{name}" not in names:
    if hasattr({owner}, "__getattr__"):
        {owner}().{name}
    else:
        {owner}.{name}
"""
_KEYWORD_CHECK = """\
import inspect

from {module} import {top}

signature = inspect.signature({path})
if "{name}" not in signature.parameters:
    try:
        {path}({name}=None)
    except TypeError as error:
        # Python refuses an unknown keyword before it misses other arguments.
        if "**" in str(signature) or " required " not in str(error):
            raise
"""
_CALL_CHECK = """\
import inspect

from {module} import {top}

try:
    inspect.signature({path}).bind({arguments})
except TypeError:
    fits = False
else:
    fits = True
if not fits:
    {path}({arguments})
"""
_BUILT_IN_TYPES = frozenset("NoneType bool bytes dict float function int list method set str tuple type".split())  # noqa: SIM905


def checks_of_errors(errors: Iterable[ApiError]) -> list[Draft]:
    """Return a check for each error that names both a package's module and what that lacks."""
    checks = []
    for lack, module, name in errors:
        packages = names.packages_of([module])
        if not packages or lack not in ("module attribute", "import", "module"):
            continue
        if lack == "module attribute":
            script = f"import {module}\n\n{module}.{name}\n"
            check = _check(script, f"`{module}` has `{name}`", f"has no attribute '{name}'")
        else:
            check = _import_check(Member(module, name))
        checks += for_package([check], packages[0])
    return checks


def for_package(checks: Iterable[Draft], package: str) -> list[Draft]:
    """Return the checks as drafts that vary a package. Those that are no valid Python are left out."""
    return [check.about(package) for check in checks if python_code.parse(check.script)]


def words_to_survey(clues: ApiClues) -> list[str]:
    """Return the names that a survey must look for, if any check can come of one."""
    if clues.tells_of_removal:
        return list(clues.words)
    words = []
    for error in clues.errors:
        if error.lack in ("argument", "room"):
            words += error.owner.split(".")
        elif _has_unknown_place(error):
            words.append(error.name)
    return words


def _has_unknown_place(error: ApiError) -> bool:
    """Return whether an error is of a name that may be somewhere in a package, and does not say in which module."""
    if error.lack == "attribute":
        return error.owner not in _BUILT_IN_TYPES
    return error.lack == "keyword" or (error.lack == "import" and not error.owner)


def checks_between(clues: ApiClues, symptom: Symptom, reported: Survey, other: Survey) -> Iterator[Draft]:
    """Yield a check for each thing that the report speaks of, and that another release offers and its own does not."""
    for error in clues.errors:
        yield from _checks_of_error(error, symptom, reported, other)
    if clues.tells_of_removal:
        yield from _checks_of_prose(symptom, reported, other)


def _checks_of_error(error: ApiError, symptom: Symptom, reported: Survey, other: Survey) -> Iterator[Draft]:
    """Yield the checks that may give one quoted error."""
    if error.lack == "import" and not error.owner:
        members = [member for member in _lost_members(reported, other) if member.name == error.name]
        yield from (_import_check(member) for member in members if _is_named_loss(member, symptom, reported))
    elif error.lack == "attribute":
        attributes = [attribute for attribute in _lost_attributes(reported, other) if attribute.name == error.name]
        own = [attribute for attribute in attributes if attribute.owner == error.owner]
        # The error may name a subclass. Only a name that is no plain word tells of which class.
        if not own and "_" in error.name:
            own = attributes
        yield from map(_attribute_check, own)
    elif error.lack == "keyword":
        losses = [signature for signature, name in _lost_keywords(reported, other) if name == error.name]
        losses.sort(key=lambda signature: not symptom.quotes(_last_name(signature)))
        yield from (_keyword_check(each, error.name) for each in losses if _may_be_called(each, error.owner))
    elif error.lack in ("argument", "room"):
        for signature in reported.signatures:
            if _may_be_called(signature, error.owner):
                yield from _checks_of_call(error, signature)


def _checks_of_call(error: ApiError, signature: Signature) -> Iterator[Draft]:
    """Yield the check of a call with too few or too many arguments, if that is what the error says of a signature."""
    if error.lack == "argument" and error.name in signature.required:
        yield _argument_check(signature, error.name)
    elif error.lack == "room":
        count = int(error.name)
        if error.owner.endswith("__init__"):  # the error counts `self`
            count -= 1
        yield _call_check(signature, count, f"takes {count} arguments by position", "positional arguments? but")


def _checks_of_prose(symptom: Symptom, reported: Survey, other: Survey) -> Iterator[Draft]:
    """Yield a check for each loss of which the report names both the thing and its place."""
    for attribute in _lost_attributes(reported, other):
        if symptom.quotes(attribute.owner):
            yield _attribute_check(attribute)
    for member in _lost_members(reported, other):
        if _is_named_loss(member, symptom, reported):
            yield _import_check(member)
    for signature, name in _lost_keywords(reported, other):
        if symptom.quotes(name) and symptom.quotes(_last_name(signature)):
            yield _keyword_check(signature, name)
    once_required = {signature.path: signature.required for signature in other.signatures}
    for signature in reported.signatures:
        before = once_required.get(signature.path, signature.required)
        if len(before) < len(signature.required) and symptom.quotes(_last_name(signature)):
            yield from (_argument_check(signature, name) for name in signature.required[len(before) :])


def _lost_members(reported: Survey, other: Survey) -> list[Member]:
    """Return the names that a module has only in the other release."""
    kept = {(member.module, member.name) for member in reported.members}
    return [member for member in other.members if (member.module, member.name) not in kept]


def _lost_attributes(reported: Survey, other: Survey) -> list[Attribute]:
    """Return the names that a class has only in the other release, wherever that class is."""
    kept = {(attribute.owner, attribute.name) for attribute in reported.attributes}
    return [attribute for attribute in other.attributes if (attribute.owner, attribute.name) not in kept]


def _lost_keywords(reported: Survey, other: Survey) -> Iterator[tuple[Signature, str]]:
    """Yield each parameter that only the other release has, with its signature there."""
    kept = {(signature.path, name) for signature in reported.signatures for name in signature.parameters}
    for signature in other.signatures:
        yield from ((signature, name) for name in signature.parameters if (signature.path, name) not in kept)


def _is_named_loss(member: Member, symptom: Symptom, reported: Survey) -> bool:
    """Return whether the report means this very name. Many a module has one that it merely imports from another."""
    parent = member.module.rpartition(".")[2]
    if symptom.quotes(f"{parent}.{member.name}") or symptom.quotes(f"{member.module} import {member.name}"):
        return True
    homes = [kept.module for kept in reported.members if kept.name == member.name]
    is_moved_down = any(home.startswith(f"{member.module}.") and symptom.quotes(home) for home in homes)
    return member.is_offered and (not homes or is_moved_down)


def _may_be_called(signature: Signature, owner: str) -> bool:
    """Return whether an error about that function may come of calling this. Before 3.10, Python names no class."""
    *classes, function = owner.split(".")
    if function in ("__init__", "__new__"):
        is_class = "." not in signature.path and signature.path.lstrip("_")[:1].isupper()
        return is_class and classes[-1:] in ([], [signature.path])
    return function in ("", _last_name(signature))


def _last_name(signature: Signature) -> str:
    """Return the name of a function, a class or a method, without that of its class."""
    return signature.path.rpartition(".")[2]


def _import_check(member: Member) -> Draft:
    """Return the check that a name can be imported from a module."""
    parts = member.module.split(".")
    parents = [".".join(parts[:count]) for count in range(2, len(parts) + 1)]
    failures = [rf"cannot import name '?{member.name}\b", *(f"No module named '{re.escape(name)}'" for name in parents)]
    script = f"from {member.module} import {member.name}\n"
    return _check(script, f"`{member.module}` has `{member.name}`", "|".join(failures))


def _attribute_check(attribute: Attribute) -> Draft:
    """Return the check that a class has an attribute, or gives it to its objects."""
    script = _ATTRIBUTE_CHECK.format(module=attribute.module, owner=attribute.owner, name=attribute.name)
    return _check(script, f"`{attribute.owner}` has `{attribute.name}`", f"has no attribute '{attribute.name}'")


def _keyword_check(signature: Signature, name: str) -> Draft:
    """Return the check that a function takes a keyword."""
    top = signature.path.partition(".")[0]
    script = _KEYWORD_CHECK.format(module=signature.module, top=top, path=signature.path, name=name)
    return _check(script, f"`{signature.path}` takes `{name}`", f"unexpected keyword argument '{name}'")


def _argument_check(signature: Signature, name: str) -> Draft:
    """Return the check that a function can be called without one of the arguments that it now needs."""
    count = signature.required.index(name)
    return _call_check(signature, count, f"can be called without `{name}`", f"missing .* required .*'{name}'")


def _call_check(signature: Signature, count: int, claim: str, failure: str) -> Draft:
    """Return the check that a function can be called with so many arguments."""
    top = signature.path.partition(".")[0]
    arguments = ", ".join(["None"] * count)
    script = _CALL_CHECK.format(module=signature.module, top=top, path=signature.path, arguments=arguments)
    return _check(script, f"`{signature.path}` {claim}", failure)


def _check(script: str, claim: str, failure: str) -> Draft:
    """Return the draft of a script that tests a claim, and whose failure has that pattern if the claim is false."""
    return Draft(script, origin=f"it only checks that {claim}", expects=failure, only_fails=True)
