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
}
