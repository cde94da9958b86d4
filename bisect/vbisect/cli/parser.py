"""From the command line to a command and its arguments. Flags may stand anywhere before `--`."""

import argparse
import sys
from typing import NoReturn

from vbisect import __version__
from vbisect.cli.commands import COMMANDS, GROUPS
from vbisect.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message, f"`{self.prog} --help` lists the flags; those of the repro go after `--`")


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def overview() -> str:
    commands = "\n\n".join(
        "\n".join([heading, *(f"  {name:12}{COMMANDS[name].summary}" for name in names)])
        for heading, names in GROUPS.items()
    )
    return f"""\
example:
  vbisect triage report.md
  vbisect run -P 'flask>=2.1,<=3.0' -P 'werkzeug>=2.2,<=3.0' repro.py

Find the exact package versions at which a script starts to fail or recovers.

usage: vbisect COMMAND [FLAG...]      `vbisect COMMAND --help` says more

{commands}"""


def command_parser(name: str) -> argparse.ArgumentParser:
    add_flags, summary, examples, usage, idle = COMMANDS[name]
    shown = "\n".join(f"  vbisect {name} {example}" for example in examples)
    purpose = f"{summary[0].upper()}{summary[1:]}."
    parser = _Parser(
        prog=f"vbisect {name}",
        usage=argparse.SUPPRESS,
        description=f"example:\n{shown}\n\n{purpose}\n\nusage: vbisect {name} [FLAG...] {usage}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_flags(parser)
    for action in parser._actions:
        if set(action.option_strings) & set(idle.split()):
            action.help = argparse.SUPPRESS
    return parser


def parse(argv: list[str]) -> argparse.Namespace | str:
    """The arguments, or else the text that was asked for."""
    split = argv.index("--") if "--" in argv else len(argv)
    ours, rest = argv[:split], argv[split + 1 :]
    if ours[:1] == ["help"]:
        ours = [*ours[1:], "--help"]
    position = _command_position(ours)
    if position is None:
        if "--version" in ours or "-V" in ours:
            return f"vbisect {__version__}"
        if not ours or "--help" in ours or "-h" in ours:
            return overview()
        import difflib

        close = difflib.get_close_matches(ours[0], COMMANDS, 1)
        hint = "start with `vbisect run`; `vbisect --help` lists the rest"
        hint = f"did you mean `vbisect {close[0]}`?" if close else hint
        raise InputError(f"`{ours[0]}` is not a command", hint)
    name = ours.pop(position)
    parser = command_parser(name)
    _check_flags(name, parser, ours)
    arguments = parser.parse_intermixed_args(ours)
    arguments.command, arguments.rest, arguments.invocation = name, rest, argv
    return arguments


def _check_flags(name: str, parser: argparse.ArgumentParser, words: list[str]) -> None:
    """Before argparse, which would sooner complain that `--good` is missing than that `--god` is there."""
    actions = parser._option_string_actions
    for flag in (word.partition("=")[0] for word in words if word.startswith("-") and " " not in word):
        if flag in actions and actions[flag].help == argparse.SUPPRESS:
            warn(f"{flag} has no effect on `vbisect {name}`")
        elif flag.startswith("--") and flag not in actions and not {"-h", "--help"} & set(words):
            import difflib

            owners = [f"`vbisect {each}`" for each in COMMANDS if flag in command_parser(each)._option_string_actions]
            if owners:
                raise InputError(f"`vbisect {name}` has no {flag}", f"it belongs to {', '.join(owners[:3])}")
            if close := difflib.get_close_matches(flag, actions, 1, cutoff=0.75):
                raise InputError(f"unrecognized arguments: {flag}", f"did you mean `{close[0]}`?")
            parser.error(f"unrecognized arguments: {flag}")


def _command_position(words: list[str]) -> int | None:
    """The first command name that is not the value of a flag, as `cache` is in `--cache-dir cache run`."""
    for position, word in enumerate(words):
        if word in COMMANDS:
            before = words[position - 1 : position]
            actions = command_parser("run")._actions + command_parser(word)._actions if before else []
            if not any(before[0] in action.option_strings and action.nargs != 0 for action in actions):
                return position
    return None
