"""Groups of flags that several commands share. A command names in `without` those that it has no use for."""

import argparse
from collections.abc import Callable, Collection
from typing import Any

AXIS_FLAGS = ("--package", "--resolve", "--known-good", "--known-bad", "--exclude", "--force")
COMPARISON_FLAGS = ("--compare", "--tolerance", "--known-good")
SEARCH_FLAGS = ("--quick", "--all", "--jobs", "--confidence")
REPORT_FLAGS = ("--format", "--output")


def add_matrix_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the flags that stand for keys of a matrix file."""
    add = _skipping(parser.add_argument_group("matrix (each flag wins over the file's key)").add_argument, without)
    python = "the Python to use, as in 3.11, or its path"
    if "--package" not in without:
        python += "; several make an axis"
    add("-p", "--python", action="append", metavar="VERSION", help=python)
    add("-P", "--package", "--packages", action="append", metavar="REQ", help="a package to vary, as in 'flask>=2,<3'")
    add("-r", "--requirements", action="append", metavar="FILE", help="a requirements file or pyproject.toml")
    add_run_flags(add)
    add("--compare", metavar="WHAT", help="fail where output, time, memory or warnings differ from a reference")
    add("--tolerance", metavar="FACTOR", help="so many times its time or memory still passes (default: 1.5)")
    add("--sandbox", action=argparse.BooleanOptionalAction, help="keep runs and builds from your files and network")
    add("--match", metavar="REGEX", help="the failure to look for, in signature and output")
    add("--inputs", action="append", metavar="GLOB", help="files that a result depends on, if no run shows it")
    add("--resolve", metavar="WHEN", help="resolve other packages by era (default), today, or as of a date")
    add("--known-good", action="append", metavar="CELL", help="the reference (default: the oldest that exits 0)")
    add("--known-bad", action="append", metavar="CELL", help="tried first, as in onnx==1.12.0,onnxsim==0.4.19")
    add("--exclude", action="append", metavar="CELLS", help="cells to leave out, as in 'onnx==1.13.0,onnxsim<0.4.5'")
    add("--force", action=argparse.BooleanOptionalAction, help="install pairs that declared requirements forbid")
    add("--build", action="append", metavar="NAME", help="build this package from source too; false: never build")


def add_run_flags(add: Callable[..., object]) -> None:
    """Add the flags for what each run gets, through the `add_argument` of a group."""
    add("--with", action="append", metavar="REQ", help="install this in every environment")
    add("--constraints", action="append", metavar="REQ|FILE", help="a limit on other packages, or a file of them")
    add("--timeout", metavar="TIME", help="for one run, as in 30s or 5m (default: 2m; longer for a slow suite)")
    add("--repeat", metavar="N", help="runs before a cell may count as passing")
    add("--env", action="append", metavar="NAME=VALUE", help="a variable for runs and source builds")
    add("--writable", action="append", metavar="PATH", help="a file or folder in which the writes of runs are real")


def add_effort_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the flags for how much to run, and where."""
    group = parser.add_argument_group("effort")
    # argparse cannot print an exclusive group that is empty.
    if "--quick" not in without or "--all" not in without:
        add = _skipping(group.add_mutually_exclusive_group().add_argument, without)
        quick = "bisect only; may miss short-lived bugs"
        add("--quick", dest="effort", action="store_const", const="quick", help=quick)
        add("--all", dest="effort", action="store_const", const="all", help="run every cell")
    add = _skipping(group.add_argument, without)
    add("-j", "--jobs", type=int, metavar="N", help="runs at once (default: the cores)")
    add("--cluster", metavar="ADDRESS", help="run cells on this Dask scheduler's workers, or `local`")
    add("--max-runs", type=int, metavar="N", help="stop after this many runs")
    add("--max-memory", metavar="SIZE", help="end a run that uses more, as in 2G")
    add("--confidence", type=float, metavar="P", help="for flaky repros (default: 0.99)")
    add("--rerun", action="store_true", help="ignore stored results")


def add_index_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the flags for where packages come from and how they are installed, and those of the cache."""
    add = _skipping(
        parser.add_argument_group("packages (by default from the index that uv or pip is set to)").add_argument, without
    )
    add("--default-index", "--index-url", metavar="URL", help="the index to use")
    add("--index", action="append", metavar="URL", help="an index to ask before it")
    add("-f", "--find-links", action="append", metavar="DIR", help="a folder or page of further files")
    add("--no-index", action="store_true", help="use --find-links only")
    add("--offline", action="store_true", help="use what is cached only")
    add("--refresh", action="store_true", help="read release lists anew")
    add("--backend", choices=("uv", "virtualenv"), help="who installs (default: uv, wherever it can)")
    add("--build-timeout", metavar="TIME", help="for one source build (default: 10m)")
    add_cache_flags(parser, without=without)


def add_cache_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the flags for the cache's folder and size."""
    add = _skipping(parser.add_argument_group("cache").add_argument, without)
    add("--cache-dir", metavar="DIR", help="where environments and results are kept (VBISECT_CACHE_DIR)")
    add("--cache-size", metavar="SIZE", help="its cap; the least recently used goes (VBISECT_CACHE_SIZE; default: 20G)")


def add_output_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add the flags for the report's format and files, and for progress."""
    add = _skipping(parser.add_argument_group("output").add_argument, without)
    add("--format", choices=("table", "markdown", "json", "html"), default="table", help="of stdout")
    add("-o", "--output", action="append", metavar="FILE", help="also write a .txt, .md, .json or .html report")
    add("-v", "--verbose", action="store_true", help="show every run, failure and note")
    add("-q", "--quiet", action="store_true", help="show no progress")


def _skipping(add_argument: Callable[..., object], without: Collection[str]) -> Callable[..., None]:
    """Return a function like `add_argument` that does nothing for the flags in `without`."""

    def add(*names: str, **settings: Any) -> None:
        """Add the flag, unless one of its names is to be left out."""
        if not any(name in without for name in names):
            add_argument(*names, **settings)

    return add
