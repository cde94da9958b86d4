import argparse

import shtab

from vbisect.cli.commands import COMMANDS

_FILES = ("words", "report", "reports", "file", "output", "requirements", "inputs", "good", "bad")
_FOLDERS = ("cache_dir", "find_links", "repo", "editable")


def completion(arguments: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(prog="vbisect")
    commands = parser.add_subparsers()
    for name, entry in COMMANDS.items():
        command = commands.add_parser(name, help=entry.summary)
        entry.add_flags(command)
        for action in command._actions:
            if action.dest in _FILES + _FOLDERS:
                action.complete = shtab.FILE if action.dest in _FILES else shtab.DIRECTORY  # type: ignore[attr-defined]
                action.help = action.help if action.option_strings else "a file"
    print(shtab.complete(parser, arguments.shell))
    return 0
