"""What the good form of a definition needs in order to run inside the bad release."""

import ast
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vbisect.why.differences import FUNCTIONS, Difference


class Needs:
    """Knows, for each difference, the others that go back with it: names that are gone, and lost parameters."""

    def __init__(self, differences: Sequence[Difference]) -> None:
        self._by_name: defaultdict[str, list[Difference]] = defaultdict(list)  # of what old code may miss
        self._in_module: defaultdict[str, list[Difference]] = defaultdict(list)  # what is gone from each
        self._native = [each for each in differences if each.is_native and not each.is_in_bad]
        for difference in differences:
            is_gone = difference.is_in_good and not difference.is_in_bad
            if is_gone:
                self._in_module[difference.module].append(difference)
            if difference.name and (is_gone or lost_parameters(difference) or _is_now_a_stub(difference)):
                for name in difference.own_names:
                    self._by_name[name].append(difference)
        self._direct: dict[Difference, list[Difference]] = {}

    def closure(self, differences: Iterable[Difference]) -> frozenset[Difference]:
        """Return the differences with all that they need, directly or through each other."""
        reached = set(differences)
        waiting = list(reached)
        while waiting:
            difference = waiting.pop()
            if difference not in self._direct:
                self._direct[difference] = list(self._needed_by(difference))
            new = set(self._direct[difference]) - reached
            reached |= new
            waiting += new
        return frozenset(reached)

    def _needed_by(self, difference: Difference) -> Iterator[Difference]:
        """Yield what one difference needs directly."""
        if difference.is_native:  # its libraries have a hash in their names
            yield from self._native
        yield from self._whole_modules(difference.module)
        nodes = [node for statement in difference.good for node in ast.walk(statement)]
        keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
        for node in nodes:
            if isinstance(node, ast.Name):
                yield from self._for_name(difference, node.id, keywords)
            elif isinstance(node, ast.Attribute):
                yield from self._for_attribute(node.attr, keywords)
            elif isinstance(node, ast.ImportFrom):
                module = _absolute(difference.path, node)
                for alias in node.names:
                    yield from self._for_import(module, alias.name)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._whole_modules(alias.name)

    def _for_name(self, user: Difference, name: str, keywords: set[str | None]) -> Iterator[Difference]:
        """Yield what a bare name stands for: a definition of the same file, or one whose lost parameter is used."""
        for other in self._by_name[name]:
            if other.path == user.path or lost_parameters(other) & keywords:
                yield other
        for other in self._by_name["__init__"]:
            if other.name.endswith(f"{name}.__init__") and lost_parameters(other) & keywords:
                yield other

    def _for_attribute(self, name: str, keywords: set[str | None]) -> Iterator[Difference]:
        """Yield the definitions that an attribute may stand for. Those that only import it are not among them."""
        for other in self._by_name[name]:
            is_import = isinstance(other.good[0], ast.Import | ast.ImportFrom) and "__init__" not in other.path
            if not is_import and (name != "__init__" or lost_parameters(other) & keywords):
                yield other

    def _for_import(self, module: str, name: str) -> Iterator[Difference]:
        """Yield what is gone of a name in a module, of the module itself, or of a submodule of that name."""
        yield from self._whole_modules(f"{module}.{name}")
        for other in self._in_module[module]:
            if "." not in other.name and (name in other.own_names or name == "*"):
                yield other

    def _whole_modules(self, module: str) -> Iterator[Difference]:
        """Yield the files that are gone of a module, and of the packages that it is in."""
        while module:
            yield from (other for other in self._in_module[module] if not other.name)
            module = module.rpartition(".")[0]


def lost_parameters(difference: Difference) -> set[str]:
    """Return the parameters that a function has in the good release, and not in the bad one."""
    if not (difference.name and difference.good and difference.bad):
        return set()
    good = difference.good[-1]
    bad = difference.bad[-1]
    if not (isinstance(good, FUNCTIONS) and isinstance(bad, FUNCTIONS)):
        return set()
    return _parameters(good.args) - _parameters(bad.args)


def _parameters(arguments: ast.arguments) -> set[str]:
    """Return the names of a function's parameters."""
    return {node.arg for node in ast.walk(arguments) if isinstance(node, ast.arg)}


def _is_now_a_stub(difference: Difference) -> bool:
    """Return whether a name has become another kind of thing, as a class that is now only imported."""
    return difference.is_changed and type(difference.good[0]) is not type(difference.bad[0])


def _absolute(path: str, node: ast.ImportFrom) -> str:
    """Return the dotted name of the module that a file imports from."""
    if not node.level:
        return node.module or ""
    package = path
    for _ in range(node.level):
        package = posixpath.dirname(package)
    return ".".join(filter(None, [package.replace("/", "."), node.module]))
