from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.jobs.pin import pin, reason_for
from vbisect.redaction import anonymize
from vbisect.system.cache import write_atomically


def main(arguments: Namespace) -> int:
    if not arguments.file and (arguments.write or arguments.check):
        raise InputError("--write and --check need a file", "add --file requirements.txt")
    matrix, command = read_question(arguments)
    subjects = [axis.name for axis in matrix.packages]
    file = PinFile.read(Path(arguments.file), subjects, to_edit=not arguments.check) if arguments.file else None
    with open_lab(arguments, matrix) as lab:
        findings = pin(lab, matrix, command, file, check=arguments.check)
    review = findings.file
    if file and review and findings.advice and findings.advice_tested:
        edited = file.with_pins(findings.advice[0], reason_for(findings))
        if arguments.write:
            if file.path.read_bytes() != file.original:
                raise InputError(
                    "it changed during the search, and is left as it is", "run the command again", review.path
                )
            write_atomically(file.path, edited)
        findings = replace(findings, file=replace(review, diff=anonymize(file.diff(edited)), written=arguments.write))
    return deliver(findings, arguments, gate_failed=bool(arguments.check and review and review.failing))
