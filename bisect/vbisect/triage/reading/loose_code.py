"""Code that stands in a report's prose: in single backticks, or on a line of its own with no fence."""

import ast
import re
from collections.abc import Collection, Iterator

from vbisect.model.modules import package_of
from vbisect.model.python_code import parse
from vbisect.triage.reading import syntax
from vbisect.triage.reading.shell_sessions import inline_code
from vbisect.triage.reading.snippets import ALIASES

_MOST_LINES = 40
_MOST_EXPRESSIONS = 3
# Several lines between single backticks.
_BACKTICKED_LINES = re.compile(r"(?<!`)`((?:import|from) [^`]{1,3000})`(?!`)")
# "lib.parse('x')" in the midst of a sentence
_CALL = re.compile(r"(?<![\w./])[A-Za-z]\w{0,40}(?:\.\w{1,40}){1,4}\((?:[^()\n]|\([^()\n]{0,200}\)){1,300}\)")
# "lib.parse(x).year", "df.shape", ".shape"
_EXPRESSION = re.compile(r"(\w*)\.[A-Za-z_].*")


def loose_scripts(prose: str, packages: Collection[str]) -> Iterator[str]:
    """Yield the scripts that a report's prose may hold, the likeliest first. Each uses one of the packages."""
    yield from _BACKTICKED_LINES.findall(prose)
    lines = [line.strip().removeprefix("> ") for line in prose.split("\n")]
    for texts in (lines, inline_code(prose), _CALL.findall(prose)):
        if statements := _statements_among(texts, packages):
            yield "\n".join(statements)


def expressions_in(prose: str) -> list[str]:
    """Return the attributes and calls in backticks. One that starts with a dot lacks its object."""
    texts = [text for text in inline_code(prose) if _EXPRESSION.fullmatch(text)]
    return [text for text in texts if _is_expression(text) or _is_expression(f"x{text}")]


def printing_expressions(code: str, expressions: Collection[str]) -> str:
    """Return the code with a line that prints each of the expressions that is about one of its own names."""
    tree = parse(code)
    if tree is None:
        return code
    names = syntax.bound_names(tree)
    assigned = [node.targets[0] for node in tree.body if isinstance(node, ast.Assign)]
    last_name = next((target.id for target in reversed(assigned) if isinstance(target, ast.Name)), "")
    lines = []
    for text in expressions:
        if text.startswith("."):
            text = last_name + text
        if text.partition(".")[0] in names and not syntax.undefined_names(f"{code}\n{text}") and text not in code:
            lines.append(f"print(repr({text}))\n")
    return code + "".join(lines[:_MOST_EXPRESSIONS])


def _statements_among(texts: Collection[str], packages: Collection[str]) -> list[str]:
    """Return the texts that import, or that use a package or a name which an earlier one has set; each once."""
    statements: list[str] = []
    names: set[str] = set()
    for text in dict.fromkeys(texts):
        tree = None
        if re.match(r"[A-Za-z_].*[(.=]|import |from ", text) and not text.endswith("__version__"):
            tree = parse(text)
        if tree is None or not tree.body or isinstance(tree.body[0], ast.AnnAssign):
            continue
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        uses_package = any(f"{name}." in text and (package_of(name) in packages or name in ALIASES) for name in used)
        is_import = isinstance(tree.body[0], ast.Import | ast.ImportFrom)
        is_mere_name = not syntax.does_something(tree) and not isinstance(tree.body[0], ast.Assign)
        if is_import or (not is_mere_name and (uses_package or used & names or not used)):
            statements.append(text)
            names |= syntax.bound_names(tree)
    return statements[:_MOST_LINES]


def _is_expression(text: str) -> bool:
    """Return whether a text is an attribute, a call or a subscript, and no file's name."""
    tree = parse(text)
    if tree is None or len(tree.body) != 1 or re.search(r"\.(py|txt|toml|cfg|json|md|com|org|io)$", text):
        return False
    statement = tree.body[0]
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Attribute | ast.Call | ast.Subscript)
