"""A lab with progress shown, for the length of one command."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections.abc import Iterator

from vbisect.cli.output import check_outputs
from vbisect.cli.progress import progress
from vbisect.cli.reading import read_options
from vbisect.lab import Lab
from vbisect.model.matrix import Matrix


@contextlib.contextmanager
def open_lab(arguments: Namespace, matrix: Matrix) -> Iterator[Lab]:
    options = read_options(arguments)
    check_outputs(arguments)
    with progress(verbose=arguments.verbose, quiet=arguments.quiet) as listener, Lab(options, matrix, listener) as lab:
        yield lab
