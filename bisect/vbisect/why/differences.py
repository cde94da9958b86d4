"""The differences between the files of two releases, definition by definition, and any mix of the two."""

from __future__ import annotations

import ast
import copy
import difflib
import functools
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Statements = tuple[ast.stmt, ...]
Files = Mapping[str, bytes]  # by their paths in the wheel

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NATIVE = re.compile(r"\.(so|pyd|dylib|dll)(\.[\d.]+)?$")


@dataclass(frozen=True, eq=False)
class Difference:
    """A definition, or a whole file, that the good and the bad release do not have alike."""

    path: str
    name: str  # qualified, as in `Box.size`; empty for a whole file
    is_in_good: bool
    is_in_bad: bool
    good: Statements = ()  # for a whole file, those of its module if it is one
    bad: Statements = ()

    @property
    def is_changed(self) -> bool:
        """Return whether both releases have it."""
        return self.is_in_good and self.is_in_bad

    @property
    def is_native(self) -> bool:
        """Return whether it is a file of compiled code."""
        return bool(_NATIVE.search(self.path))

    @property
    def module(self) -> str:
        """Return the dotted name of the module that it is, or is in."""
        return self.path.partition(".")[0].removesuffix("/__init__").replace("/", ".")

    @functools.cached_property
    def own_names(self) -> frozenset[str]:
        """Return the names by which other code knows it."""
        if not self.name:
            return frozenset([self.module.rpartition(".")[2]])
        return frozenset(name for statement in self.good + self.bad for name in bound_by(statement))


@dataclass(frozen=True)
class _Slot:
    """One place in a module or a class: what the bad release has there, and how the good one differs."""

    statements: Statements
    difference: Difference | None = None
    members: Sequence[_Slot] | None = None  # of a class that both have


@dataclass
class Alignment:
    """Holds the differences between two sets of files. With `by_definition` off, each file is one."""

    good: Files
    bad: Files
    by_definition: bool = True
    differences: list[Difference] = field(default_factory=list, init=False)
    _slots: dict[str, Sequence[_Slot]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for path in sorted({*self.good, *self.bad}):
            if self.good.get(path) == self.bad.get(path):
                continue
            good, bad = (self._parsed(path, files) for files in (self.good, self.bad))
            if good is None or bad is None:
                whole = Difference(path, "", path in self.good, path in self.bad, good or (), bad or ())
                self.differences.append(whole)
            else:
                self._slots[path] = self._aligned(path, "", good, bad)

    def mix(
        self, put_back: Collection[Difference], partly: Mapping[Difference, Statements] | None = None
    ) -> dict[str, bytes | None]:
        """Return the files that differ from the bad release's once those are as in the good one. None is no file.

        `partly` has other statements for some of them.
        """
        chosen = {difference: difference.good for difference in put_back} | dict(partly or {})
        files: dict[str, bytes | None] = {}
        for path in {difference.path for difference in chosen}:
            if path in self._slots:
                body = list(_statements_of(self._slots[path], chosen))
                files[path] = ast.unparse(ast.Module(body, [])).encode(errors="backslashreplace") + b"\n"
            else:
                files[path] = self.good.get(path)
        return files

    def _parsed(self, path: str, files: Files) -> Statements | None:
        """Return the statements of a Python file, or None if it is missing, is no such file, or cannot be parsed."""
        if not (self.by_definition and path.endswith(".py") and path in files):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return tuple(ast.parse(files[path]).body)
        except (SyntaxError, ValueError, RecursionError):
            return None

    def _aligned(self, path: str, prefix: str, good: Statements, bad: Statements) -> list[_Slot]:
        """Return the slots of one module or class. What only the good release has keeps its place among the rest."""
        in_good = _definitions(good)
        in_bad = _definitions(bad)
        slots = []
        for key in _merged_order(list(in_good), list(in_bad)):
            old = in_good.get(key, ())
            new = in_bad.get(key, ())
            name = prefix + key.partition("#")[0]
            members = None
            if len(old) == len(new) == 1 and isinstance(old[0], ast.ClassDef) and isinstance(new[0], ast.ClassDef):
                members = self._aligned(path, f"{name}.", tuple(old[0].body), tuple(new[0].body))
                old = (with_body(old[0], ()),)
                new = (with_body(new[0], ()),)
            difference = None
            if list(map(meaning_of, old)) != list(map(meaning_of, new)):
                difference = Difference(path, name, bool(old), bool(new), old, new)
                self.differences.append(difference)
            slots.append(_Slot(new, difference, members))
        return slots


def bound_by(statement: ast.stmt) -> Iterator[str]:
    """Yield the names that a statement defines in its own scope."""
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from (alias.asname or alias.name.partition(".")[0] for alias in statement.names)
    elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = [getattr(statement, "target", None), *getattr(statement, "targets", ())]
        for target in filter(None, targets):
            nodes = [node for node in ast.walk(target) if isinstance(node, ast.Name)]
            yield from (node.id for node in nodes if isinstance(node.ctx, ast.Store))
    else:
        for inner in _inner_statements(statement):
            yield from bound_by(inner)


def meaning_of(statement: ast.stmt) -> str:
    """Return a text that is equal for statements which differ at most in their layout and their docstrings."""
    if isinstance(statement, FUNCTIONS) and ast.get_docstring(statement) is not None:
        statement = with_body(statement, statement.body[1:])
    return ast.dump(statement)


def with_body(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, body: Sequence[ast.stmt]) -> ast.stmt:
    """Return a copy of a function or a class with another body."""
    changed = copy.copy(definition)
    changed.body = list(body) or [ast.Pass()]
    return changed


def _inner_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements in the blocks of an `if`, a `try` and the like."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler):
            yield from child.body


def _definitions(body: Statements) -> dict[str, Statements]:
    """Return the statements by a key that the same definition has in another release. A `#` and a count may end it.

    Functions of one name that follow each other, such as a property and its setter, go together.
    """
    definitions: dict[str, Statements] = {}
    previous = ""
    for position, statement in enumerate(body):
        for part in _one_import_each(statement):
            name = _name_of(part, is_first=position == 0)
            if isinstance(part, FUNCTIONS) and previous.partition("#")[0] == name:
                definitions[previous] += (part,)
                continue
            previous = name
            count = 1
            while previous in definitions:
                count += 1
                previous = f"{name}#{count}"
            definitions[previous] = (part,)
    return definitions


def _one_import_each(statement: ast.stmt) -> Iterator[ast.stmt]:
    """Yield a statement as it is, but an import of several names as one import for each."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        yield statement
        return
    for alias in statement.names:
        part = copy.copy(statement)
        part.names = [alias]
        if statement.lineno != statement.end_lineno:
            ast.copy_location(part, alias)
        yield part


def _name_of(statement: ast.stmt, *, is_first: bool) -> str:
    """Return what a statement is called: by what it defines, or else by its first words."""
    if is_first and isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return "__doc__"
    if isinstance(statement, ast.Import) and not statement.names[0].asname:
        return statement.names[0].name
    names = list(dict.fromkeys(bound_by(statement)))
    is_block = next(_inner_statements(statement), None) and not isinstance(statement, (*FUNCTIONS, ast.ClassDef))
    if names and names != ["*"] and not is_block:
        return ", ".join(names)
    first_line = ast.unparse(statement).partition("\n")[0].replace("#", "")
    if isinstance(statement, ast.Try) and names:
        return names[0]
    return first_line.partition("(")[0][:60]


def _merged_order(good: list[str], bad: list[str]) -> list[str]:
    """Return the bad release's keys in their order, with each that only the good one has at its old place."""
    keys = []
    present = set(bad)
    for _, start, end, bad_start, bad_end in difflib.SequenceMatcher(None, good, bad, autojunk=False).get_opcodes():
        keys += [key for key in good[start:end] if key not in present]
        keys += bad[bad_start:bad_end]
    return keys


def _statements_of(slots: Sequence[_Slot], chosen: Mapping[Difference, Statements]) -> list[ast.stmt]:
    """Return the body of a module or a class with the chosen statements in place of the bad release's."""
    body: list[ast.stmt] = []
    for slot in slots:
        statements = slot.statements
        if slot.difference and slot.difference in chosen:
            statements = chosen[slot.difference]
        if slot.members is not None:
            (header,) = statements
            assert isinstance(header, ast.ClassDef)
            statements = (with_body(header, _statements_of(slot.members, chosen)),)
        body += statements
    # Only a docstring may stand before an import from `__future__`.
    futures = [each for each in body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    docstring = [each for each in body[:1] if isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)]
    return [*docstring, *futures, *(each for each in body if each not in futures and each not in docstring)]
