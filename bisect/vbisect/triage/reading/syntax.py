"""Questions about Python code, and small edits that keep its text and comments."""

import ast
import builtins
import re
from collections.abc import Iterable

from vbisect.model.python_code import parse

_NOT_WORTH_SHOWING = re.compile(
    r"(print|pprint|display|show|main|exit|quit|seed|sleep|warn|use|run|close|basicConfig)$"
)
# "print(lib.__version__)", "lib.show_versions()", "exit()"
_ABOUT_THE_SETUP = re.compile(
    r"(print\(.{0,60}|[\w.]*)(__version__|show_versions\(|version_info\(|sys\.version\b)|(exit|quit)\(\)$"
)


def does_something(tree: ast.Module) -> bool:
    """Return whether the code imports, calls, defines or asserts anything. Much output happens to parse too."""
    telling = (ast.Import, ast.ImportFrom, ast.Call, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assert)
    return any(isinstance(node, telling) for node in ast.walk(tree))


def has_tests(tree: ast.Module) -> bool:
    """Return whether the code has a test function that it does not call itself."""
    functions = [node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return any(name.startswith("test") and name not in used for name in functions)


def uncalled_function(tree: ast.Module) -> str:
    """Return the name of the function that ends the code, if it takes nothing and nothing uses it; or else ""."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for last in tree.body[-1:]:
        if isinstance(last, ast.FunctionDef) and not (last.decorator_list or last.args.args or last.name in used):
            return last.name
    return ""


def bound_names(tree: ast.Module) -> set[str]:
    """Return the names that the code defines, in any scope."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        else:
            name = getattr(node, "name", None)  # of a function, a class, or `except ... as`
            if isinstance(name, str):
                names.add(name)
    return names


def undefined_names(code: str) -> list[str]:
    """Return the names that the code uses and nothing defines; none if it cannot be parsed."""
    tree = parse(code)
    if tree is None:
        return []
    defined = bound_names(tree) | {*dir(builtins), "__file__", "_"}
    used = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    return [name for name in dict.fromkeys(used) if name not in defined]


def strings_in(tree: ast.Module) -> list[str]:
    """Return the string literals, in the order of their lines."""
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    constants.sort(key=lambda node: node.lineno)
    return [node.value for node in constants if isinstance(node.value, str)]


def with_head(code: str, head: Iterable[str]) -> str:
    """Return the code with these lines at its start, but after `from __future__`, which must come first."""
    end = 0
    for future_import in re.finditer(r"(?m)^from __future__ import .*\n", code):
        end = future_import.end()
    return code[:end] + "".join(f"{line}\n" for line in head) + code[end:]


def without_setup(code: str) -> str:
    """Return the code less the statements that only show a version, or leave the prompt.

    The former break on releases that have no such attribute.
    """
    tree = parse(code)
    if tree is None:
        return code
    lines = code.split("\n")
    for node in reversed(_bare_expressions(tree)):
        if _ABOUT_THE_SETUP.match(lines[node.lineno - 1]):
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines)


def showing_values(code: str, *, shows_none: bool = False) -> str:
    """Return code that prints its bare expressions, as the prompt does. If nothing prints, its last variable is."""
    tree = parse(code)
    if tree is None or not tree.body:
        return code
    lines = code.split("\n")
    expressions = [node for node in _bare_expressions(tree) if _is_worth_showing(node.value)]
    last = tree.body[-1]
    if expressions:
        for expression in expressions:
            _wrap_in_show_value(lines, expression)
    elif "print" not in code and isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        lines.append(f"show_value({last.targets[0].id})\n")
    else:
        return code
    if shows_none:  # for which the prompt prints nothing
        return with_head("\n".join(lines), ["def show_value(value): print(repr(value))"])
    return with_head("\n".join(lines), ["from sys import displayhook as show_value"])


def _wrap_in_show_value(lines: list[str], node: ast.Expr) -> None:
    """Put a call of `show_value` around an expression, in the lines that it was parsed from."""
    assert node.end_lineno
    last_line = lines[node.end_lineno - 1].encode()  # offsets count bytes
    closed = last_line[: node.end_col_offset] + b")" + last_line[node.end_col_offset :]
    lines[node.end_lineno - 1] = closed.decode()
    lines[node.lineno - 1] = "show_value(" + lines[node.lineno - 1]


def _bare_expressions(tree: ast.Module) -> list[ast.Expr]:
    """Return the expressions at the top level that share their lines with no other statement."""
    shared_lines = {node.lineno for node in tree.body if node.col_offset}
    expressions = [node for node in tree.body if isinstance(node, ast.Expr)]
    return [node for node in expressions if node.lineno not in shared_lines and node.end_lineno not in shared_lines]


def _is_worth_showing(value: ast.expr) -> bool:
    """Return whether an expression's value may tell something, as that of a literal or of `print()` does not."""
    if isinstance(value, ast.Call):
        function_name = getattr(value.func, "attr", None) or getattr(value.func, "id", "")
        return not _NOT_WORTH_SHOWING.fullmatch(function_name)
    is_literal = not any(isinstance(node, ast.Name) for node in ast.walk(value))
    return not is_literal and not isinstance(value, ast.Tuple | ast.Await)
