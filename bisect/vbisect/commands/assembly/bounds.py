"""The findings of `bounds`."""

from msgspec.structs import replace

from vbisect.commands.assembly.common import setup_findings
from vbisect.commands.cell_results import cell_warnings
from vbisect.commands.results import BoundsResult
from vbisect.model.findings import Findings


def bounds_findings(result: BoundsResult) -> Findings:
    """Return the findings of `bounds`: a row for each dependency, and no grid."""
    return replace(
        setup_findings(result.repro, result.pythons),
        job="bounds",
        notes=result.notes,
        warnings=tuple(cell_warnings([result.newest])),
        bounds=result.rows,
        already_failing=tuple(sorted(result.set_aside)),
        file=next(iter(result.files), None),
        other_files=result.files[1:],
        using=result.using,
        inconclusive=result.inconclusive,
    )
