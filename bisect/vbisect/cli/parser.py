"""From the command line to a command and its arguments. Flags may stand anywhere before `--`."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

from vbisect import __version__
from vbisect.cli.commands import COMMANDS, GROUPS
from vbisect.errors import InputError


class _Parser(argparse.ArgumentParser):
    """An argument parser whose errors read like all others of vbisect."""

    def error(self, message: str) -> NoReturn:
        """Raise InputError, where argparse would print its usage and exit."""
        raise InputError(message, f"`{self.prog} --help` lists the flags; those of the repro go after `--`")


def warn(text: str) -> None:
    """Print a warning on stderr."""
    print(f"warning: {text}", file=sys.stderr)


def overview() -> str:
    """Return the text of `vbisect --help`."""
    sections = []
    for heading, names in GROUPS.items():
        rows = [f"  {name:12}{COMMANDS[name].summary}" for name in names]
        sections.append("\n".join([heading, *rows]))
    commands = "\n\n".join(sections)
    return f"""\
example:
  vbisect blame
  vbisect triage report.md
  vbisect run -P 'flask>=2.1,<=3.0' -P 'werkzeug>=2.2,<=3.0' repro.py

Find the exact package versions at which a script starts to fail or recovers.

usage: vbisect COMMAND [FLAG...]      `vbisect COMMAND --help` says more

{commands}"""


def command_parser(name: str) -> argparse.ArgumentParser:
    """Return the parser for one command's arguments."""
    entry = COMMANDS[name]
    examples = "\n".join(f"  vbisect {name} {example}".rstrip() for example in entry.examples)
    purpose = f"{entry.summary[0].upper()}{entry.summary[1:]}."
    parser = _Parser(
        prog=f"vbisect {name}",
        usage=argparse.SUPPRESS,
        description=f"example:\n{examples}\n\n{purpose}\n\nusage: vbisect {name} [FLAG...] {entry.usage}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    # Shared code reads these, though not every command has their flags.
    parser.set_defaults(verbose=False, quiet=False, cache_size=None, defaults={})
    entry.add_flags(parser)
    _list_first(parser, entry.common)
    return parser


def _list_first(parser: argparse.ArgumentParser, flags: Sequence[str]) -> None:
    """Move some flags to a group of their own, at the top of the help."""
    if not flags:
        return
    actions = [parser._option_string_actions[flag] for flag in flags]
    for group in parser._action_groups:
        group._group_actions[:] = [action for action in group._group_actions if action not in actions]
    common = parser.add_argument_group("common flags")
    common._group_actions += actions
    parser._optionals.title = "other flags"
    parser._action_groups.remove(common)
    parser._action_groups.insert(parser._action_groups.index(parser._optionals), common)


def parse(argv: list[str]) -> argparse.Namespace | str:
    """Return the parsed arguments or, for a bare `--help` or `--version`, the text to print.

    Beside the flags, they have `command` (its name), `rest` (the words after `--`) and `invocation` (all the words).
    """
    words, rest = _split_at_dashes(argv)
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    position = _command_position(words)
    if position is None:
        return _text_without_command(words)
    name = words.pop(position)
    parser = command_parser(name)
    _check_flags(name, parser, words)
    arguments = parser.parse_intermixed_args(words)
    arguments.command = name
    arguments.rest = rest
    arguments.invocation = argv
    return arguments


def _split_at_dashes(argv: list[str]) -> tuple[list[str], list[str]]:
    """Return the words before the first `--`, and those after it."""
    if "--" not in argv:
        return list(argv), []
    position = argv.index("--")
    return argv[:position], argv[position + 1 :]


def _command_position(words: list[str]) -> int | None:
    """Return the index of the first command name that is no flag's value, as `cache` is in `--cache-dir cache run`."""
    for position, word in enumerate(words):
        if word not in COMMANDS:
            continue
        if position == 0 or not _takes_value(words[position - 1], word):
            return position
    return None


def _takes_value(flag: str, command_name: str) -> bool:
    """Return whether the word is a flag that takes a value, in `run` or in the named command."""
    actions = command_parser("run")._actions + command_parser(command_name)._actions
    return any(flag in action.option_strings and action.nargs != 0 for action in actions)


def _text_without_command(words: list[str]) -> str:
    """Return the version or the overview, for words that name no command. Raises InputError if they ask for neither."""
    if "--version" in words or "-V" in words:
        return f"vbisect {__version__}"
    if not words or _asks_for_help(words):
        return overview()
    if closest := _closest(words[0], COMMANDS, cutoff=0.6):
        hint = f"did you mean `vbisect {closest}`?"
    else:
        hint = "start with `vbisect run`; `vbisect --help` lists the rest"
    raise InputError(f"`{words[0]}` is not a command", hint)


def _asks_for_help(words: list[str]) -> bool:
    """Return whether the flag for help is among the words."""
    return "--help" in words or "-h" in words


def _check_flags(name: str, parser: argparse.ArgumentParser, words: list[str]) -> None:
    """Raise InputError at the first long flag that the command does not have.

    This comes before argparse, which would sooner complain that `--good` is missing than that `--god` is there.
    """
    if _asks_for_help(words):
        return
    for word in words:
        if not word.startswith("--") or " " in word:
            continue
        flag = word.partition("=")[0]
        if flag not in parser._option_string_actions:
            _refuse_flag(flag, name, parser)


def _refuse_flag(flag: str, name: str, parser: argparse.ArgumentParser) -> NoReturn:
    """Raise InputError for an unknown flag, with the commands that have it or the flag that was probably meant."""
    owners = [f"`vbisect {other}`" for other in COMMANDS if flag in command_parser(other)._option_string_actions]
    if owners:
        raise InputError(f"`vbisect {name}` has no {flag}", f"it belongs to {', '.join(owners[:3])}")
    if closest := _closest(flag, parser._option_string_actions, cutoff=0.75):
        raise InputError(f"unrecognized arguments: {flag}", f"did you mean `{closest}`?")
    parser.error(f"unrecognized arguments: {flag}")


def _closest(word: str, choices: Iterable[str], *, cutoff: float) -> str | None:
    """Return the choice that is most like the word, if any is at least as similar as the cutoff, from 0 to 1."""
    import difflib

    matches = difflib.get_close_matches(word, choices, 1, cutoff)
    return next(iter(matches), None)
