"""From the command line to a command and its arguments. Flags may stand anywhere before `--`."""

from __future__ import annotations

import argparse

from vbisect import __version__
from vbisect.cli.commands import COMMANDS
from vbisect.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        import difflib

        known = [flag for action in self._actions for flag in action.option_strings]
        strays = [word.partition("=")[0] for word in message.split() if word.startswith("--")]
        close = difflib.get_close_matches(strays[0], known, 1) if "unrecognized" in message and strays else []
        other = f"`{self.prog} --help` lists the flags; those of the repro go after `--`"
        raise InputError(message, f"did you mean `{close[0]}`?" if close else other)


def overview() -> str:
    commands = "\n".join(f"  {name:12}{entry[0]}" for name, entry in COMMANDS.items())
    return f"""\
example:
  vbisect run -P 'flask>=2.1,<=3.0' -P 'werkzeug>=2.2,<=3.0' repro.py

Find the exact package versions at which a script starts to fail or recovers.

usage: vbisect COMMAND [FLAG...]      `vbisect COMMAND --help` says more

commands:
{commands}"""


def command_parser(name: str) -> argparse.ArgumentParser:
    summary, usage, examples, add_flags = COMMANDS[name]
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
        hint = (
            f"did you mean `vbisect {close[0]}`?"
            if close
            else "start with `vbisect run`; `vbisect --help` lists the rest"
        )
        raise InputError(f"`{ours[0]}` is not a command", hint)
    name = ours.pop(position)
    arguments = command_parser(name).parse_intermixed_args(ours)
    arguments.command, arguments.rest = name, rest
    return arguments


def _command_position(words: list[str]) -> int | None:
    """The first command name that is not the value of a flag, as `cache` is in `--cache-dir cache run`."""
    for position, word in enumerate(words):
        if word in COMMANDS:
            before = words[position - 1 : position]
            actions = command_parser("run")._actions + command_parser(word)._actions if before else []
            if not any(before[0] in action.option_strings and action.nargs != 0 for action in actions):
                return position
    return None
