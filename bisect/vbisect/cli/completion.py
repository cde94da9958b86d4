from __future__ import annotations

import argparse

import shtab

from vbisect.cli.commands import COMMANDS

_FILES = ("words", "report", "reports", "file", "output", "requirements", "inputs", "good", "bad")
_FOLDERS = ("cache_dir", "find_links", "repo", "editable")


def main(arguments: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(prog="vbisect")
    commands = parser.add_subparsers()
    for name, (summary, _, _, add_flags) in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        add_flags(command)
        for action in command._actions:
            if action.dest in _FILES + _FOLDERS:
                action.complete = shtab.FILE if action.dest in _FILES else shtab.DIRECTORY  # type: ignore[attr-defined]
                action.help = "a file" if action.help == argparse.SUPPRESS else action.help
    print(shtab.complete(parser, arguments.shell))
    return 0
