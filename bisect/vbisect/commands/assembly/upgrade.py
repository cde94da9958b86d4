"""The findings of `upgrade`."""

from msgspec.structs import replace

from vbisect.commands.assembly.common import setup_findings, with_comparison
from vbisect.commands.cell_results import cell_warnings
from vbisect.commands.results import UpgradeResult
from vbisect.model.findings import Findings
from vbisect.pins.trials import trial_of


def upgrade_findings(result: UpgradeResult) -> Findings:
    """Return the findings of `upgrade`: a row for each package, and no grid."""
    notes = result.notes
    if result.caps == ():
        notes += ("the project has no upper bound or exclusion to try",)
    elif result.caps is None and not result.start:
        notes += ("nothing here is locked or pinned, so an install already gets the newest releases",)
    findings = replace(
        setup_findings(result.repro, [result.python]),
        job="upgrade",
        notes=notes,
        culprits=result.culprits,
        upgrades=result.rows,
        caps=result.caps or (),
        already_failing=result.repro.excused,
        file=next(iter(result.files), None),
        other_files=result.files[1:],
        using=result.using,
        inconclusive=result.inconclusive,
    )
    if result.reached is None:
        return findings
    held = {culprit.name: result.reached.packages[culprit.name] for culprit in result.culprits}
    trial = trial_of((), result.python, held, result.reached, count_tests=True)
    findings = replace(findings, trials=(trial,), warnings=tuple(cell_warnings([result.reached])))
    return with_comparison(findings, [], {"the upgrade": result.reached})
