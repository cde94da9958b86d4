"""Each key of a matrix has a reader, which returns its value or raises an InputError that says what is wrong."""

import glob
import os
import re
from collections.abc import Callable
from datetime import datetime

from packaging.version import InvalidVersion, Version

from vbisect.formats.matrix_axes import with_dotted_names
from vbisect.formats.python_setting import read_python, read_python_selection
from vbisect.formats.requirements import Fetch, one_constraint, one_need, read_requirements
from vbisect.formats.setting import Setting
from vbisect.model.matrix import PYTHON, Needs
from vbisect.model.python_request import PythonRequest
from vbisect.model.release import BuildPolicy

KEYS = (
    "python",
    "with",
    "constraints",
    "resolve",
    "timeout",
    "repeat",
    "requirements",
    "inputs",
    "match",
    "compare",
    "known-good",
    "tolerance",
    "known-bad",
    "exclude",
    "build",
    "force",
    "sandbox",
    "writable",
    "packages",
    "env",
)

# Such as `1.5` or `2x`.
_FACTOR = re.compile(r"([0-9]{1,9}\.?[0-9]*) ?x?")


def read_needs(setting: Setting, fetch: Fetch) -> Needs:
    """Return what `with`, `constraints` or `requirements` asks for. The first two may name files as well."""
    key = setting.keys[-1].lower()
    example = "numpy<2"
    if key == "requirements":
        example = "requirements.txt"
    texts = setting.texts(f'{key} = ["{example}"]')
    base = setting.base
    where = setting.where
    is_constraints = key == "constraints"
    parts = []
    for text in texts:
        if key == "requirements" or text.endswith((".txt", ".in")):
            parts.append(read_requirements(text, where, base=base, fetch=fetch, is_constraints=is_constraints))
        elif is_constraints:
            parts.append(one_constraint(text, base, where))
        else:
            parts.append(one_need(text, base, where))
    return Needs.join(parts)


def read_variables(table: Setting) -> dict[str, str]:
    """Return the environment variables in `env`."""
    variables = {}
    for name, setting in table.table('[env] and then OMP_NUM_THREADS = "1"').items():
        if not re.fullmatch(r"[^=\0\s]+", name):
            raise setting.error(f"`{name}` cannot name a variable", "use letters, digits and underscores")
        if name in KEYS:
            raise setting.error(f"`{name}` is a setting, not a variable", "move this line above the first table")
        if isinstance(setting.value, list | dict):
            raise setting.error(f"the value of `{name}` must be text", f'as in {name} = "1"')
        if isinstance(setting.value, bool):
            variables[name] = str(setting.value).lower()
        else:
            variables[name] = setting.text(f'{name} = "1"')
    return variables


def _read_resolve(setting: Setting) -> str | datetime:
    """Return "era", "today", or the moment as of which to resolve."""
    word = str(setting.value).strip().lower()
    if word in ("era", "today"):
        return word
    return setting.moment('resolve = "2023-06-01", or else "era" or "today"')


def _read_inputs(setting: Setting) -> tuple[str, ...]:
    """Return absolute glob patterns, each of which matches a file."""
    base = glob.escape(os.path.abspath(setting.base))
    patterns = []
    for text in setting.texts('inputs = ["models/*.onnx"]'):
        pattern = os.path.join(base, os.path.expanduser(text))
        if not text or not any(glob.iglob(pattern, recursive=True)):
            raise setting.error(f"no file matches `{text}`", f"it was looked for in {setting.base.resolve()}")
        patterns.append(pattern)
    return tuple(patterns)


def _read_writable(setting: Setting) -> tuple[str, ...]:
    """Return the absolute real paths that the setting names, each once."""
    paths = set()
    for text in setting.texts('writable = ["~/.cache/models"]'):
        if not text:
            raise setting.error("`writable` has an empty path", 'name a file or a folder; "." is this folder')
        path = os.path.realpath(os.path.join(setting.base, os.path.expanduser(text)))
        if not os.path.exists(path):
            raise setting.error(f"there is no file or folder `{text}` to write to", f"make {path} first")
        paths.add(path)
    return tuple(sorted(paths))


def _read_match(setting: Setting) -> str:
    """Return the text of a valid regular expression."""
    pattern = setting.text('match = "cannot import name"')
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        hint = "put a backslash before ( ) [ ] * + ? where they stand for themselves"
        raise setting.error(f"`match` is not a valid regular expression: {error}", hint) from None
    return pattern


def _read_compare(setting: Setting) -> str:
    """Return "output", "time", "memory" or "warnings"."""
    word = str(setting.value).strip().lower()
    if word not in ("output", "time", "memory", "warnings"):
        raise setting.expected("output, time, memory or warnings", 'compare = "output"')
    return word


def _read_tolerance(setting: Setting) -> float:
    """Return a factor above 1."""
    factor = _FACTOR.fullmatch(str(setting.value).strip().lower())
    if not factor or float(factor[1]) <= 1:
        raise setting.expected("a factor above 1", "tolerance = 1.5")
    return float(factor[1])


def _read_exclude(setting: Setting) -> tuple[dict[str, tuple[str, ...]], ...]:
    """Return the combinations to leave out, each as versions and ranges by axis."""
    return tuple(_read_selection(member) for member in setting.members())


def _read_selection(setting: Setting) -> dict[str, tuple[str, ...]]:
    """Return the versions and ranges in a table such as `{ onnx = "1.12.0" }`, by axis."""
    table = setting.table(f'{setting.keys[-1]} = {{ onnx = "1.12.0" }}')
    if not table:
        raise setting.error(f"`{setting.keys[-1]}` has an empty table", "name a package in it, or remove it")
    selection = {}
    for key, versions in with_dotted_names(table):
        name = setting.package_name(key)
        if name == PYTHON:
            selection[name] = read_python_selection(versions)
        else:
            selection[name] = versions.versions()
    return selection


def _read_cell(setting: Setting) -> dict[str, str]:
    """Return the one version of each axis that `known-good` or `known-bad` names."""
    cell = {}
    for name, versions in _read_selection(setting).items():
        if len(versions) > 1 or not _is_exact(name, versions[0]):
            raise setting.error(f"`{setting.keys[-1]}` needs one version of `{name}`", "give the reported one")
        cell[name] = versions[0]
    return cell


def _is_exact(axis: str, text: str) -> bool:
    """Return whether the text is one version on this axis, rather than a range."""
    if axis == PYTHON and PythonRequest.parse(text):
        return True
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def _read_build(setting: Setting) -> BuildPolicy:
    """Return the policy for `true`, `false`, or a list of packages to build even where they have other wheels."""
    members = setting.members()
    if members and str(members[0].value).lower() in ("true", "false"):
        return BuildPolicy(allowed=members[0].boolean())
    names = [setting.package_name(text) for text in setting.texts('build = ["pyyaml"]')]
    return BuildPolicy(also=tuple(sorted(names)))


# The keys that each give the field of `Matrix` that has their name.
READERS: dict[str, Callable[[Setting], object]] = {
    "python": read_python,
    "resolve": _read_resolve,
    "timeout": Setting.seconds,
    "repeat": Setting.count,
    "inputs": _read_inputs,
    "writable": _read_writable,
    "match": _read_match,
    "compare": _read_compare,
    "tolerance": _read_tolerance,
    "known-good": _read_cell,
    "known-bad": _read_cell,
    "exclude": _read_exclude,
    "build": _read_build,
    "force": Setting.boolean,
    "sandbox": Setting.boolean,
}
