import os
import shutil
import signal
import subprocess
import sys
from argparse import Namespace

from vbisect.cli.reading import read_matrix, read_options, take_cell
from vbisect.commands.show import private_environment
from vbisect.errors import InputError
from vbisect.model.repro import Repro
from vbisect.runs.launch import activated
from vbisect.system.shell import interactive_variables
from vbisect.wiring import wired


def shell(arguments: Namespace) -> int:
    versions = take_cell(arguments)
    matrix = read_matrix(arguments)
    command = arguments.rest or [os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh"]
    with (
        wired(read_options(arguments), matrix) as parts,
        private_environment(parts.planner, parts.machine.shelf, matrix, versions, Repro(tuple(command))) as root,
    ):
        variables = activated(root, interactive_variables() | matrix.env)
        program = shutil.which(command[0], path=variables["PATH"])
        if program is None:
            raise InputError(f"the cell has no command `{command[0]}`", "add its package with --with")
        if not arguments.rest:
            command = _with_prompt(program, variables)
            if not arguments.quiet:
                print("This is a throwaway copy of the cell; `exit` leaves it.", file=sys.stderr)
        # Ctrl-C is for the program in there. A handler, unlike SIG_IGN, is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([program, *command[1:]], env=variables)
    return status if status >= 0 else 128 - status


def _with_prompt(program: str, variables: dict[str, str]) -> list[str]:
    """Start-up files are skipped, because they would put pyenv or conda ahead of the cell on PATH."""
    variables["PS1"] = "(cell) $ "
    quiet = {"bash": ["--norc"], "zsh": ["--no-rcs"], "fish": ["--no-config"]}
    return [program, *quiet.get(os.path.basename(program), [])]
