"""The command that reproduces a cell without vbisect."""

import shlex

from vbisect.model.environment import Environment
from vbisect.model.repro import Repro
from vbisect.redaction import anonymize, is_secret_name


def command_line(environment: Environment, repro: Repro) -> str:
    if environment.tree or repro.title:
        return ""  # it takes a checkout and a build
    files = {wheel.name: wheel.origin for wheel in environment.wheels}
    pins = [files.get(name) or environment.pin(name) for name in environment.packages]
    python = environment.python.short_version
    variables = [f"{name}={shlex.quote(value)}" for name, value in repro.variables.items() if not is_secret_name(name)]
    if environment.takes_pip:
        virtualenv = "virtualenv@20.21.1" if environment.python.series < (3, 12) else "virtualenv"
        steps = [["uvx", virtualenv, "-p", python, "cell"], ["cell/bin/pip", "install", "--no-deps", *pins]]
    elif environment.forced:
        steps = [
            ["uv", "venv", "--clear", "--no-project", "-p", python, "cell"],
            ["uv", "pip", "install", "-p", "cell", "--no-deps", *pins],
        ]
    else:
        packages = [word for pin in pins for word in ("--with", pin)]
        words = ["uv", "run", "--no-project", "--isolated", "--python", python, *packages, *repro.command]
        return anonymize(" ".join([*variables, shlex.join(words)]))
    last = " ".join([*variables, 'PATH="$PWD/cell/bin:$PATH"', shlex.join(repro.command)])
    return anonymize(" && ".join([*map(shlex.join, steps), last]))
