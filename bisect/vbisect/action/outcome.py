"""What one call of vbisect means for a workflow."""

from pathlib import Path
from typing import Literal

import msgspec

from vbisect.cli.main import GATE_FAILED, INCONCLUSIVE
from vbisect.model.findings import Findings

# "red" is an answer that something fails. "unclear" is no answer, and "error" is a fault of the inputs or the machine.
State = Literal["green", "red", "unclear", "error"]

_FILE = "outcome.json"


class Outcome(msgspec.Struct, frozen=True):
    """This is what the step that runs vbisect leaves for the step that publishes."""

    status: int  # vbisect's exit code
    findings: Findings | None
    error: str  # what it said on stderr, if it gave no report

    @property
    def state(self) -> State:
        """Return whether all is well. Only what was seen to pass is green."""
        findings = self.findings
        if self.status not in (0, GATE_FAILED, INCONCLUSIVE):
            return "error"
        if findings is None:
            return "unclear"
        if findings.job == "blame" and _bad_side_passes(findings):
            return "green"
        if self.status == INCONCLUSIVE:
            return "unclear"
        if self.status == GATE_FAILED or _shows_a_failure(findings):
            return "red"
        return "green"

    def save(self, folder: Path) -> None:
        """Write it to the folder that the steps share."""
        (folder / _FILE).write_bytes(msgspec.json.encode(self))


def load_outcome(folder: Path) -> Outcome:
    """Return the outcome that was saved in a folder."""
    return msgspec.json.decode((folder / _FILE).read_bytes(), type=Outcome)


def _bad_side_passes(findings: Findings) -> bool:
    """Return whether `blame` saw its bad side pass with no test set aside, so that there was nothing to blame."""
    passes = any(cell.versions == {"side": "bad"} and cell.outcome == "pass" for cell in findings.cells)
    return passes and not findings.already_failing


def _shows_a_failure(findings: Findings) -> bool:
    """Return whether an answer has something to act on."""
    if findings.caps:
        return any(cap.suggested for cap in findings.caps)
    if findings.verification:
        return False  # its exit code is its verdict
    has_false_bound = any(bound.holds is False for bound in findings.bounds)
    has_failed_cell = any(cell.failed for cell in findings.cells)
    return bool(findings.culprits or findings.already_failing) or has_false_bound or has_failed_cell
