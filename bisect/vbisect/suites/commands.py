"""Telling a command that runs tests from the other commands of a project."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

_PYTHON = re.compile(r"(python|pypy)[\d.]*(\.exe)?")
_TEST_SCRIPT = re.compile(r"run_?tests?\.py")
_NAME_OF_A_RUNNER = re.compile(r"^(py\.?test|unittest|testtools|s?testr|nose|zope.testrunner)")
_SHELL_SYNTAX = re.compile(r"[|&;<>]+")
_INSTALLERS = ("uv", "poetry", "pdm", "pipenv", "flit")
# The options of `coverage run` and of Python whose value may be a word of its own.
_COVERAGE_VALUES = ("--source", "--rcfile", "--include", "--omit", "--context", "--data-file", "--concurrency")
_PYTHON_VALUES = ("-W", "-X")


def test_command(lines: Iterable[str], private_folder: str = "") -> tuple[str, ...]:
    """Return the command that runs the tests of these lines, ready for a cell; or nothing if none plainly does.

    Arguments that name the `private_folder` of another tool only say where to put reports, and are left out.
    """
    commands = [_plain(words_of(line.removeprefix("- "))) for line in lines]
    runners = [command for command in commands if _NAME_OF_A_RUNNER.search(_program_of(command)[0])]
    for command in commands:
        if not _runs_tests(command) or any(map(_SHELL_SYNTAX.fullmatch, command)):
            continue
        if _program_of(command)[0] == "pytest" and len(runners) > 1:
            return ("pytest",)  # each line runs a part of the suite, and pytest finds them all
        return _without_paths_in(private_folder, command)
    return ()


def words_of(line: str) -> list[str]:
    """Return the words of a shell's line, or none if its quotes are not closed."""
    try:
        return shlex.split(line)
    except ValueError:
        return []


def installs_project_lists(line: str) -> bool:
    """Return whether a line has Poetry or the like install the project's own lists of test dependencies."""
    words = [os.path.basename(word) for word in line.split()]
    return "pip" not in words and any(word in _INSTALLERS for word in words) and ("install" in words or "sync" in words)


def _plain(words: Sequence[str]) -> tuple[str, ...]:
    """Return a command without a launcher or `coverage run` in front, and with its program's bare name."""
    if len(words) > 2 and words[0] in _INSTALLERS and words[1] == "run":
        return _plain(words[2:])
    if not words:
        return ()
    program = os.path.basename(words[0])
    arguments = list(words[1:])
    if _PYTHON.fullmatch(program):
        options, arguments = _split_options(arguments, _PYTHON_VALUES)
        if arguments[:2] == ["-m", "coverage"]:
            return _plain(["coverage", *arguments[2:]])
        return ("python", *options, *arguments)
    if program == "coverage" and arguments[:1] == ["run"]:
        arguments = [{"--module": "-m"}.get(word, word) for word in arguments]
        _, arguments = _split_options(arguments[1:], _COVERAGE_VALUES)
        if arguments and os.path.isabs(arguments[0]) and not arguments[0].endswith(".py"):  # a command of the cell's
            return _plain(arguments)
        return ("python", *arguments)
    if program.endswith(".py"):
        return ("python", *words)
    return (program, *arguments)


def _split_options(words: Sequence[str], with_values: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return a program's own options, and the words from its script or its `-m` on."""
    options: list[str] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-m":
        option = rest.pop(0)
        if re.fullmatch(r"-[a-zA-Z]+m", option) and option[:2] not in with_values:  # as in -Im
            return [*options, option.removesuffix("m")], ["-m", *rest]
        options.append(option)
        if option in with_values and rest:
            options.append(rest.pop(0))
    return options, rest


def _program_of(command: Sequence[str]) -> tuple[str, list[str]]:
    """Return the program, module or script that a plain command starts, and its arguments."""
    words = list(command)
    if words[:1] == ["python"]:
        _, words = _split_options(words[1:], _PYTHON_VALUES)
        if words[:1] == ["-m"]:
            words.pop(0)
    if not words:
        return "", []
    return os.path.basename(words[0]), words[1:]


def _runs_tests(command: Sequence[str]) -> bool:
    """Return whether a plain command is that of a test runner."""
    program, arguments = _program_of(command)
    if program in ("django", "django-admin", "manage.py"):
        return arguments[:1] == ["test"]
    return program in ("pytest", "py.test", "unittest") or bool(_TEST_SCRIPT.fullmatch(program))


def _without_paths_in(folder: str, command: Sequence[str]) -> tuple[str, ...]:
    """Return the command without the arguments that name a path in the folder, and without their options."""
    kept: list[str] = []
    for word in command:
        if not folder or folder not in word:
            kept.append(word)
        elif not word.startswith("-") and kept[-1].startswith("--") and "=" not in kept[-1]:
            kept.pop()
    return tuple(kept)
