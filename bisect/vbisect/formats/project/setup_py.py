"""The literal values in a setup.py. The file is parsed, and never run."""

import ast
import warnings

_MOST_NAMES = 5  # that one value is followed through


def setup_arguments(source: str) -> dict[str, ast.expr]:
    """Return the expression of each keyword in the call of `setup`, with names replaced by what they were set to."""
    module = parse_python(source)
    assigned = assignments(module)
    arguments: dict[str, ast.expr] = {}
    for node in ast.walk(module):
        if not isinstance(node, ast.Call) or ast.unparse(node.func).rpartition(".")[2] != "setup":
            continue
        for keyword in node.keywords:
            if keyword.arg:
                arguments[keyword.arg] = followed(keyword.value, assigned)
            else:
                arguments |= entries(followed(keyword.value, assigned), assigned)
    return arguments


def requirement_lists(source: str) -> dict[str, ast.List | ast.Tuple]:
    """Return the literal lists of requirements: `install_requires`, and each extra as `extras_require.NAME`."""
    arguments = setup_arguments(source)
    values = {"install_requires": arguments.get("install_requires")}
    if extras := arguments.get("extras_require"):
        for name, value in _extras(extras, parse_python(source)).items():
            if isinstance(value, ast.BinOp):  # another extra, and then a list of its own
                value = value.right
            values[f"extras_require.{name}"] = value
    lists: dict[str, ast.List | ast.Tuple] = {}
    for place, listed in values.items():
        if isinstance(listed, ast.List | ast.Tuple):
            lists[place] = listed
        elif listed and len(text_of(listed).splitlines()) == 1:  # setuptools takes a string for a list of one
            lists[place] = ast.copy_location(ast.List([listed], ast.Load()), listed)
    return lists


def _extras(value: ast.expr, module: ast.Module) -> dict[str, ast.expr]:
    """Return the values of the dictionary of extras, with those that are set afterwards as in `EXTRAS["a"] = []`."""
    assigned = assignments(module)
    extras = entries(value, assigned)
    for node in ast.walk(module):
        if not (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)):
            continue
        target = node.targets[0]
        if text_of(target.slice) and ast.dump(followed(target.value, assigned)) == ast.dump(value):
            extras[text_of(target.slice)] = followed(node.value, assigned)
    return extras


def parse_python(source: str) -> ast.Module:
    """Return the syntax tree of a source, which is empty if this Python cannot parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def assignments(tree: ast.AST) -> dict[str, ast.expr]:
    """Return what each name is first set to."""
    assigned: dict[str, ast.expr] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            assigned.setdefault(node.targets[0].id, node.value)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name) and node.value:
            assigned.setdefault(node.target.id, node.value)
    return assigned


def followed(value: ast.expr, assigned: dict[str, ast.expr]) -> ast.expr:
    """Return what a name was set to, and any other expression as it is."""
    for _ in range(_MOST_NAMES):
        if isinstance(value, ast.Name) and value.id in assigned:
            value = assigned[value.id]
    return value


def entries(value: ast.expr, assigned: dict[str, ast.expr]) -> dict[str, ast.expr]:
    """Return the values of `{"a": 1}` or `dict(a=1)` by their keys. Any other expression has none."""
    found = {}
    if isinstance(value, ast.Dict):
        for key, inner in zip(value.keys, value.values):
            if name := text_of(key):
                found[name] = followed(inner, assigned)
    elif isinstance(value, ast.Call) and ast.unparse(value.func) == "dict":
        for keyword in value.keywords:
            if keyword.arg:
                found[keyword.arg] = followed(keyword.value, assigned)
    return found


def text_of(value: ast.expr | None) -> str:
    """Return the value of a literal string, and "" for anything else."""
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return value.value
    return ""
