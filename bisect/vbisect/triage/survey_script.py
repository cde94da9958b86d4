# mypy: ignore-errors
"""Prints, as JSON, where an installed package has some names. It runs in a cell, so it must work on Python 2.7 too.

Importing all of a large package would take long, so it imports only the modules whose text has one of the names.
"""

import dis
import glob
import importlib
import inspect
import io
import json
import os
import re
import sys

MOST_MODULES = 60
NOT_THE_INTERFACE = re.compile(r"(^|/)(tests?|test_\w+|conftest|examples?|setup|__main__|_?vendor(ed)?)(/|\.py$)")


def source_files(package):
    """Yield the folder and the relative path of each Python file that a package installed."""
    for folder in sys.path:
        for record in glob.glob(os.path.join(folder, "*.dist-info", "RECORD")):
            name = os.path.basename(os.path.dirname(record)).split("-")[0]
            if re.sub(r"[_.]+", "-", name).lower() != package:
                continue
            with io.open(record, encoding="utf-8") as lines:
                for line in lines:
                    path = line.split(",")[0]
                    if re.match(r"[\w/]+\.py$", path) and not NOT_THE_INTERFACE.search(path):
                        yield folder, path


def modules_to_import(package, words):
    """Return the top modules, those that define or at least have one of the words, and the packages above them."""
    any_word = "(" + "|".join(words) + r")\b"
    ranked = []
    for folder, path in source_files(package):
        parts = re.sub(r"(/__init__)?\.py$", "", path).split("/")
        with io.open(os.path.join(folder, path), encoding="utf-8", errors="replace") as file:
            text = file.read()
        if len(parts) == 1 or parts[-1] in words or re.search(r"(?:def|class) " + any_word, text):
            ranked.append((0, len(parts), parts))
        elif re.search(r"\b" + any_word, text):
            ranked.append((1, len(parts), parts))
    names = set()
    for _, _, parts in sorted(ranked)[:MOST_MODULES]:
        names.update(".".join(parts[:count]) for count in range(1, len(parts) + 1))
    return sorted(names, key=lambda name: ("._" in "." + name, name.count("."), name))


def imported(names):
    """Return each module that can be imported, with its name."""
    modules = []
    for name in names:
        try:
            modules.append((name, importlib.import_module(name)))
        except BaseException:
            continue
    return modules


def attempt(function, *arguments):
    """Return the function's result, or None if it raises. Merely looking at a package's objects may run its code."""
    try:
        return function(*arguments)
    except BaseException:
        return None


def attributes_of(cls):
    """Return the names that a class has, and those that its methods assign."""
    names = set(dir(cls))
    for base in cls.__mro__:
        for method in filter(inspect.isfunction, vars(base).values()):
            names.update(step.argval for step in dis.get_instructions(method) if step.opname == "STORE_ATTR")
    return names


def signature_of(function):
    """Return the parameters of a function or a class, by what a call can do with them."""
    parameters = list(inspect.signature(function).parameters.values())
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return {
        "parameters": [each.name for each in named],
        "required": [each.name for each in named if each.default is each.empty],
    }


def callables_in(name, value):
    """Yield the path and the object of a function, or of a class and each of its methods."""
    yield name, value
    if inspect.isclass(value):
        for method_name in dir(value):
            method = attempt(getattr, value, method_name)
            if not method_name.startswith("__") and (inspect.isfunction(method) or inspect.ismethod(method)):
                yield name + "." + method_name, method


def own_objects(modules):
    """Yield each class and function that the package defines, with the first module that has it by that name."""
    tops = set(name.split(".")[0] for name, _ in modules)
    seen = set()
    for module_name, module in modules:
        for name, value in sorted(vars(module).items()):
            home = attempt(getattr, value, "__module__")
            is_own = isinstance(home, str) and home.split(".")[0] in tops
            if is_own and callable(value) and (name, id(value)) not in seen:
                seen.add((name, id(value)))
                yield module_name, name, value


def offers(module, name):
    """Return whether a module has a name for its users, as it does not have what it merely imports or counts with."""
    if "." not in module.__name__ or module.__name__ + "." + name in sys.modules:
        return True
    return callable(getattr(module, name))


def main(package, words):
    """Print the modules that have one of the words, the classes that do, and the signatures that do."""
    modules = imported(modules_to_import(package, words))
    members = []
    for module_name, module in modules:
        for word in words:
            if attempt(hasattr, module, word):
                members.append({"module": module_name, "name": word, "is_offered": offers(module, word)})
    attributes = []
    signatures = []
    for module_name, name, value in own_objects(modules):
        if inspect.isclass(value):
            for word in sorted(set(words).intersection(attempt(attributes_of, value) or ())):
                attributes.append({"module": module_name, "owner": name, "name": word})
        for path, function in callables_in(name, value):
            signature = attempt(signature_of, function)
            if signature and set(words).intersection(signature["parameters"] + path.split(".")[-1:]):
                signatures.append(dict(signature, module=module_name, path=path))
    findings = {"members": members, "attributes": attributes, "signatures": signatures}
    sys.stdout.write("\nsurvey: " + json.dumps(findings) + "\n")
