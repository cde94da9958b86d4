"""The commands and their arguments. This is read for `--help`, so it imports next to nothing."""

from __future__ import annotations

import argparse

from vbisect.cli import flags


def _searching(parser: argparse.ArgumentParser, *, axes: bool = True) -> None:
    parser.add_argument("words", nargs="*", metavar="FILE", help=argparse.SUPPRESS)
    flags.add_matrix_flags(parser, axes=axes)
    flags.add_effort_flags(parser)
    flags.add_index_flags(parser)
    flags.add_output_flags(parser)


def _run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="exit 1 if any cell fails")
    _searching(parser)


def _shell(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    flags.add_matrix_flags(parser)
    flags.add_index_flags(parser)
    flags.add_output_flags(parser, reports=False)


def _pin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--file", help="a requirements file, constraints file or pyproject.toml")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--write", action="store_true", help="apply the first alternative to the file")
    action("--check", action="store_true", help="exit 1 if the file allows a version that fails")
    _searching(parser)


def _verify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fix", required=True, metavar="NAME=CANDIDATE", help="a version, wheel, folder or GIT_URL@REF"
    )
    _searching(parser)


def _blame(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--good", required=True, metavar="SIDE", help="a lock file, an environment, REV:PATH in git, or a date")
    add("--bad", metavar="SIDE", help="the same; after a date, today by default")
    add("-e", "--editable", action="append", metavar="PATH", help="your own project, installed in every environment")
    _searching(parser, axes=False)


def _commits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", required=True, metavar="PATH|URL", help="a git repository; it is only read")
    add("--good", required=True, metavar="REF", help="a version, tag, branch or commit that passes")
    add("--bad", required=True, metavar="REF", help="one that fails; if it is the older, the fix is found")
    add("--build-command", metavar="CMD", help="builds a commit that is no Python package; the repro runs in its tree")
    add("--subdirectory", default="", metavar="DIR", help="where in the repository to build")
    add("--resolve", metavar="WHEN", help="resolve other packages by the commits' era (default), today, or a date")
    _searching(parser, axes=False)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--schema", action="store_true", help="print the JSON Schema of reports")
    flags.add_output_flags(parser)
    flags.add_cache_flags(parser)


def _cache(parser: argparse.ArgumentParser) -> None:
    actions = "print its folder, or its size; trim it to --cache-size, keeping results; remove it all"
    parser.add_argument("action", choices=("dir", "info", "prune", "clean"), help=actions)
    flags.add_cache_flags(parser)
    flags.add_output_flags(parser, reports=False)


def _completion(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def _init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", nargs="?", help="a file with the report's text, or - for stdin")
    flags.add_index_flags(parser)
    flags.add_output_flags(parser, reports=False)


# Each command's summary, arguments, examples, and the function that adds its flags.
COMMANDS = {
    "run": (
        "find the versions at which a repro starts to fail or recovers",
        "[MATRIX] [SCRIPT] [-- ARG... | -- COMMAND...]",
        (
            "matrix.toml repro.py",
            "-P 'onnx>=1.12,<1.14' -P onnxsim repro.py",
            "matrix.toml -- pytest tests/test_export.py",
        ),
        _run,
    ),
    "plan": ("list a matrix's releases and holes; runs nothing", "[MATRIX]", ("matrix.toml",), _searching),
    "show": (
        "one cell's output, stacks and packages",
        "[MATRIX] [SCRIPT] NAME==VERSION... [-- ARG... | -- COMMAND...]",
        ("matrix.toml repro.py onnx==1.12.0 onnxsim==0.4.17",),
        _searching,
    ),
    "shell": (
        "work inside a throwaway copy of one cell",
        "[MATRIX] NAME==VERSION... [-- COMMAND...]",
        (
            "matrix.toml onnx==1.12.0 onnxsim==0.4.17",
            "matrix.toml onnx==1.12.0 onnxsim==0.4.17 -- python -m pdb repro.py",
        ),
        _shell,
    ),
    "init": (
        "draft a matrix from the text of a bug report",
        "[REPORT]",
        ("report.txt > matrix.toml", "> matrix.toml          # a starter to fill in"),
        _init,
    ),
    "pin": (
        "find and test the loosest requirements that keep the repro passing",
        "[MATRIX] [SCRIPT] [-- ARG... | -- COMMAND...]",
        ("matrix.toml repro.py --file requirements.txt --write",),
        _pin,
    ),
    "verify": (
        "check that a candidate fixes the bug, and breaks nothing",
        "[MATRIX] [SCRIPT] --fix NAME=CANDIDATE [-- ARG... | -- COMMAND...]",
        ("matrix.toml repro.py --fix onnxsim=../onnxsim", "matrix.toml repro.py --fix onnxsim=0.4.19"),
        _verify,
    ),
    "blame": (
        "from an environment that works and one that fails, to the release at fault",
        "--good SIDE [--bad SIDE] [SCRIPT] [-- ARG... | -- COMMAND...]",
        (
            "--good good.txt --bad bad.txt repro.py",
            "--good HEAD~20:uv.lock --bad uv.lock --editable . -- pytest -x",
            "-r requirements.txt --good 2023-01-01 repro.py",
        ),
        _blame,
    ),
    "commits": (
        "from two releases on to the commit between them",
        "--repo PATH|URL --good REF --bad REF [SCRIPT] [-- ARG... | -- COMMAND...]",
        (
            "--repo ../werkzeug --good 2.3.7 --bad 3.0.0 --with flask==2.2.2 repro.py",
            "--repo . --good v1 --bad main --build-command make -- ./program input.dat",
        ),
        _commits,
    ),
    "report": (
        "render stored JSON reports, merging several by platform",
        "REPORT...",
        ("linux.json macos.json --format markdown",),
        _report,
    ),
    "cache": ("look at the cache, or trim it", "dir|info|prune|clean", ("prune --cache-size 2G",), _cache),
    "completion": ("print a script for shell completion", "SHELL", ("bash >> ~/.bash_completion",), _completion),
}
