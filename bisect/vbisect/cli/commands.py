"""The commands and their arguments. This is read for `--help`, so it imports next to nothing."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable, Collection
from typing import NamedTuple

from vbisect.cli import flags

AddFlags = Callable[[ArgumentParser], None]
_REPRO = "[SCRIPT] [-- ARG... | -- COMMAND...]"
_CELL = "flask==2.2.2 werkzeug==3.0.0"


class Entry(NamedTuple):
    """A command's arguments, and what its help says."""

    add_flags: AddFlags
    summary: str
    examples: tuple[str, ...]
    usage: str
    common: tuple[str, ...]  # the few flags that most people need


COMMANDS: dict[str, Entry] = {}
GROUPS = {
    "What broke it?": ("triage", "run", "blame", "commits"),
    "What should I require, and is it fixed?": ("pin", "upgrade", "bounds", "verify"),
    "What is in the matrix?": ("init", "plan", "show", "shell"),
    "Upkeep": ("report", "cache", "completion"),
}


def _command(
    name: str, *, summary: str, usage: str, examples: list[str], common: str = ""
) -> Callable[[AddFlags], None]:
    """Return a decorator that enters a command in `COMMANDS`, with the function that adds its arguments."""

    def register(add_flags: AddFlags) -> None:
        """Enter the command."""
        COMMANDS[name] = Entry(add_flags, summary, tuple(examples), usage, tuple(common.split()))

    return register


def _add_search_arguments(parser: ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the arguments of a command that takes a matrix and ends in a report, but for the flags in `without`."""
    parser.add_argument("words", nargs="*", metavar="FILE", help=SUPPRESS)
    flags.add_matrix_flags(parser, without=without)
    flags.add_effort_flags(parser, without=without)
    flags.add_output_flags(parser, without=without)
    flags.add_index_flags(parser, without=without)


def _add_why(parser: ArgumentParser, *, default: bool) -> None:
    """Add the flag that has the changed code looked for."""
    text = "find the function that changed in each culprit"
    if default:
        text += " (default)"
    parser.add_argument("--why", action=BooleanOptionalAction, default=default, help=text)


def _add_project_arguments(parser: ArgumentParser, *, without: Collection[str]) -> None:
    """Add the arguments of a command that works on the project in this folder, but for the flags in `without`."""
    add = parser.add_argument
    add("--file", help="the file for --write, if it is another")
    add("--group", action="append", metavar="NAME", help="install this dependency group too")
    add("--extra", action="append", metavar="NAME", help="install this extra too")
    add("--all-extras", action="store_true", help="install every extra")
    _add_search_arguments(parser, without=[*flags.AXIS_FLAGS, *without])


@_command(
    "triage",
    summary="from a bug report to the release at fault, and a tested pin",
    usage="REPORT",
    common="--output --with-file --date --draft --python",
    examples=["report.md", "report.md --repo ../yarl -o comment.md", "report.md --draft --into repro"],
)
def _add_triage_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect triage`."""
    add = parser.add_argument
    add("report", nargs="?", metavar="REPORT", help="a file with the report's text, or - for stdin")
    add("--into", metavar="DIR", help="the folder for the matrix and the repro (default: a new one)")
    add("--draft", action="store_true", help="write those, and run nothing")
    add("--repo", metavar="PATH|URL", help="the culprit's repository, to go on to the commit")
    _add_why(parser, default=True)
    add("--with-file", action="append", metavar="PATH", help="a file that was attached to the report")
    add("--date", metavar="DAY", help="when the report was written, if its text does not say")
    add("--time-limit", metavar="TIME", default="10m", help="start no run after this long (default: 10m)")
    add("--sandbox", action=BooleanOptionalAction, help="keep the report's code from your files and network (default)")
    add = parser.add_argument_group("matrix (each flag wins over the report)").add_argument
    add("-p", "--python", action="append", metavar="VERSION", help="the Python to use, as in 3.11, or its path")
    flags.add_run_flags(add)
    flags.add_effort_flags(parser)
    flags.add_output_flags(parser)
    flags.add_index_flags(parser)


@_command(
    "run",
    summary="find the versions at which a repro starts to fail or recovers",
    usage=f"[MATRIX] {_REPRO}",
    common="--package --python --with --why --compare --output",
    examples=[
        "matrix.toml repro.py",
        "-P 'werkzeug>=2.2,<3.1' --with flask==2.2.2 --why repro.py",
        "matrix.toml -- pytest tests/test_export.py",
    ],
)
def _add_run_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect run`."""
    parser.add_argument("--check", action="store_true", help="exit 1 if any cell fails")
    _add_why(parser, default=False)
    _add_search_arguments(parser)


@_command(
    "plan",
    summary="list a matrix's releases, and those that cannot be installed; runs nothing",
    usage="[MATRIX]",
    common="--package --python",
    examples=["matrix.toml"],
)
def _add_plan_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect plan`."""
    for_runs = ["--timeout", "--inputs", "--writable", "--max-runs", "--max-memory", "--rerun", "--verbose"]
    for_verdicts = ["--repeat", "--match", *flags.COMPARISON_FLAGS]
    _add_search_arguments(parser, without=[*for_runs, *for_verdicts, *flags.SEARCH_FLAGS])


@_command(
    "show",
    summary="one cell's output, stacks and packages",
    usage="[MATRIX] [SCRIPT] NAME==VERSION... [-- ARG... | -- COMMAND...]",
    common="--python --with --output",
    examples=[f"matrix.toml repro.py {_CELL}"],
)
def _add_show_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect show`."""
    _add_search_arguments(parser, without=["--known-bad", "--exclude", "--match", *flags.SEARCH_FLAGS])


@_command(
    "shell",
    summary="work inside a throwaway copy of one cell",
    usage="[MATRIX] NAME==VERSION... [-- COMMAND...]",
    common="--python --with",
    examples=[f"matrix.toml {_CELL}", f"matrix.toml {_CELL} -- python -m pdb repro.py"],
)
def _add_shell_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect shell`."""
    parser.add_argument("words", nargs="*", help=SUPPRESS)
    for_verdicts = ["--timeout", "--repeat", "--match", *flags.COMPARISON_FLAGS]
    flags.add_matrix_flags(parser, without=["--known-bad", "--exclude", *for_verdicts])
    flags.add_index_flags(parser)
    flags.add_output_flags(parser, without=[*flags.REPORT_FLAGS, "--verbose"])


@_command(
    "init",
    summary="draft a matrix from the text of a bug report",
    usage="[REPORT]",
    examples=["report.txt > matrix.toml", "> matrix.toml          # a starter to fill in"],
)
def _add_init_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect init`."""
    parser.add_argument("report", nargs="?", help="a file with the report's text, or - for stdin")
    flags.add_index_flags(parser, without=["--backend", "--build-timeout", "--cache-size"])
    flags.add_output_flags(parser, without=[*flags.REPORT_FLAGS, "--verbose"])


@_command(
    "pin",
    summary="find and test the loosest requirements that pass",
    usage=f"[MATRIX] {_REPRO}",
    common="--file --write --check --package --python",
    examples=["matrix.toml repro.py --file requirements.txt --write"],
)
def _add_pin_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect pin`."""
    parser.add_argument("--file", help="a requirements file, constraints file or pyproject.toml")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--write", action="store_true", help="apply the first alternative to the file")
    either.add_argument("--check", action="store_true", help="exit 1 if the file allows a version that fails")
    _add_why(parser, default=False)
    _add_search_arguments(parser)


@_command(
    "verify",
    summary="check that a candidate fixes the bug, and breaks nothing",
    usage="[MATRIX] [SCRIPT] --fix CANDIDATE [-- ARG... | -- COMMAND...]",
    common="--fix --package --python --output",
    examples=["--fix ../flask repro.py", "matrix.toml repro.py --fix flask=2.2.5"],
)
def _add_verify_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect verify`."""
    parser.add_argument(
        "--fix", required=True, metavar="CANDIDATE", help="a folder, wheel, GIT_URL@REF or NAME=VERSION"
    )
    _add_search_arguments(parser)


@_command(
    "blame",
    summary="from a project's red tests to the releases at fault",
    usage=f"[--good SIDE] [--bad SIDE] {_REPRO}",
    common="--good --write --python --group --extra --output --verbose",
    examples=[
        "                          # in the project's folder",
        "--good origin/main --write -- pytest -x",
        "--good good.txt --bad bad.txt repro.py",
        "-r requirements.txt --good 2023-01-01 repro.py",
    ],
)
def _add_blame_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect blame`."""
    add = parser.add_argument
    add("--good", metavar="SIDE", help="a date, `yesterday`, a git revision, or a lock file (default: it is found)")
    add("--bad", metavar="SIDE", help="the same; by default today, or the work tree")
    project = "your project's folder, built and installed in every cell"
    add("-e", "--editable", action="append", metavar="PATH", help=project)
    add("--write", action="store_true", help="add the tested pin to the project")
    _add_why(parser, default=True)
    _add_project_arguments(parser, without=["--quick"])


@_command(
    "bounds",
    summary="check that the lower bounds of a project's dependencies are true",
    usage=_REPRO,
    common="--check --write --python --extra",
    examples=["", "--check -p 3.10 -p 3.13 --extra async -- pytest"],
)
def _add_bounds_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect bounds`."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--check", action="store_true", help="exit 1 if a bound does not hold")
    either.add_argument("--write", action="store_true", help="raise the bounds that do not")
    _add_project_arguments(parser, without=["--quick", "--all", "--compare", "--tolerance"])


@_command(
    "upgrade",
    summary="move dependencies as far forward as the tests allow",
    usage=f"[NAME...] {_REPRO}",
    common="--write --check --caps --pre --output",
    examples=["--write                   # in the project's folder", "--caps", "numpy pandas --pre -- pytest -x"],
)
def _add_upgrade_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect upgrade`."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--write", action="store_true", help="save the upgrade in the lock or the pinned file")
    either.add_argument("--check", action="store_true", help="exit 1 if a package stays back, or a cap can go")
    add = parser.add_argument
    add("--caps", action="store_true", help="review the project's own upper bounds and exclusions instead")
    add("--pre", action="store_true", help="also try pre-releases; they are never written")
    _add_why(parser, default=False)
    add("-e", "--editable", action="append", metavar="PATH", help="a project's folder, built and installed too")
    _add_project_arguments(parser, without=["--quick"])


@_command(
    "commits",
    summary="from two releases on to the commit between them",
    usage=f"--repo PATH|URL --good REF --bad REF {_REPRO}",
    common="--repo --good --bad --with --python",
    examples=[
        "--repo ../werkzeug --good 2.3.7 --bad 3.0.0 --with flask==2.2.2 repro.py",
        "--repo . --good v1 --bad main --build-command make -- ./program input.dat",
    ],
)
def _add_commits_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect commits`."""
    add = parser.add_argument
    add("--repo", required=True, metavar="PATH|URL", help="a git repository; it is only read")
    add("--good", required=True, metavar="REF", help="a version, tag, branch or commit that passes")
    add("--bad", required=True, metavar="REF", help="one that fails; if it is the older, the fix is found")
    add("--build-command", metavar="CMD", help="builds a commit that is no Python package; the repro runs in its tree")
    add("--subdirectory", default="", metavar="DIR", help="where in the repository to build")
    add("--resolve", metavar="WHEN", help="resolve other packages by the commits' era (default), today, or a date")
    _add_search_arguments(parser, without=[*flags.AXIS_FLAGS, "--quick"])


@_command(
    "report",
    summary="render the last answer again, or JSON reports, merged by platform",
    usage="--last | REPORT...",
    examples=["--last --format markdown", "linux.json macos.json --format markdown"],
)
def _add_report_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect report`."""
    parser.add_argument("reports", nargs="*", help=SUPPRESS)
    parser.add_argument("--last", action="store_true", help="the last answer given in this folder; nothing runs")
    parser.add_argument("--schema", action="store_true", help="print the JSON Schema of reports")
    flags.add_output_flags(parser, without=["--quiet"])
    flags.add_cache_flags(parser, without=["--cache-size"])


@_command(
    "cache", summary="look at the cache, or trim it", usage="dir|info|prune|clean", examples=["prune --cache-size 2G"]
)
def _add_cache_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect cache`."""
    actions = "print its folder, or its size; trim it to --cache-size, keeping results; remove it all"
    parser.add_argument("action", choices=("dir", "info", "prune", "clean"), help=actions)
    parser.add_argument("--wait", action="store_true", help="do not leave the deleting to go on in the background")
    flags.add_cache_flags(parser)


@_command(
    "completion", summary="print a script for shell completion", usage="SHELL", examples=["bash >> ~/.bash_completion"]
)
def _add_completion_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `vbisect completion`."""
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))
