"""The parts of the answer to a bug report: its own failure first, and all others as one."""

import re
import shlex
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from vbisect.model.findings import Boundary, CellResult, Culprit, Findings, Triage, Trial
from vbisect.model.outcome import HOLES, Outcome
from vbisect.reports.chart import figure, ratio
from vbisect.reports.notation import combination, counted, is_commit
from vbisect.reports.report_text import ReportText
from vbisect.reports.statements.advice import remedies
from vbisect.reports.statements.boundaries import boundary_statement, gradual_regression
from vbisect.reports.statements.caveats import why_unfinished
from vbisect.reports.statements.culprits import culprit_statement
from vbisect.reports.statements.phrases import describe_change, describe_versions
from vbisect.reports.statements.reasons import reason_statements
from vbisect.reports.statements.statement import Statement

_OTHER = Outcome("fail", "other")  # stands for every failure but the reported one
_MOST_OTHERS = 3
_VERBS = {"breaks": "Broken", "recovers": "Fixed", "changes": "Changed"}
_RUN_COMMAND = "vbisect run matrix.toml repro.py"


def report_text_for(findings: Findings, *, verbose: bool = False) -> ReportText:
    """Return what words these findings: a triage has wording of its own."""
    if findings.triage:
        return TriageText(findings, findings.triage, verbose=verbose)
    return ReportText(findings, verbose=verbose)


def _in_backticks(text: str) -> tuple[str, ...]:
    """Return the parts of a text that are code."""
    return tuple(re.findall("`([^`]+)`", text))


class TriageText(ReportText):
    """Words the report of `vbisect triage`. In its `findings`, all failures but the reported one are one."""

    def __init__(self, findings: Findings, triage: Triage, *, verbose: bool) -> None:
        cells = []
        other_messages = []
        for cell in findings.cells:
            if cell.failed and cell.signature in findings.unmatched:
                cells.append(replace(cell, outcome=_OTHER.kind, signature=_OTHER.signature))
                if cell.observed:
                    other_messages.append(cell.message or cell.signature)
            else:
                cells.append(cell)
        invocation = ""
        if triage.matrix:
            invocation = _RUN_COMMAND
        super().__init__(replace(findings, cells=tuple(cells), invocation=invocation), verbose=verbose)
        self.triage = triage
        self._other_messages = list(dict.fromkeys(other_messages))
        # The other failures get no letter, and leave no gap in the letters.
        reported = [outcome for outcome in self.letters if outcome != _OTHER]
        self.letters = dict(zip(reported, self.letters.values()))

    @property
    def title(self) -> str:
        """Return the release that broke or fixed it, if one is proven to have."""
        if not self.findings.culprits:
            return super().title
        culprit = self.findings.culprits[0]
        if not culprit.attributed or not culprit.after:
            return super().title
        verb = _VERBS[culprit.change or "breaks"]
        if culprit.candidates:
            return f"{verb} between {culprit.name} {culprit.before} and {culprit.after}"
        if culprit.change:
            return f"{verb} in {culprit.name} {culprit.after}"
        return f"{verb} by {culprit.name} {culprit.after}"

    def word(self, outcome: Outcome) -> str:
        """Return what the table calls an outcome. Any failure but the reported one is `other`."""
        if outcome == _OTHER:
            return "other"
        if outcome.passed and any(culprit.change == "changes" for culprit in self.findings.culprits):
            return "changed"  # nobody has said that it is right
        return super().word(outcome)

    def answer(self, *, describing: bool = False) -> Iterator[Statement]:
        """Yield where the reported failure showed, the releases that brought or fixed it, and what to do."""
        findings = self.findings
        if self.triage.seen and findings.culprits:
            yield self._sighting()
            for culprit in findings.culprits:
                yield self._release(culprit)
                yield from reason_statements(culprit, is_fix=bool(culprit.change) and culprit.change != "breaks")
            for boundary in self._other_boundaries()[:_MOST_OTHERS]:
                yield boundary_statement(self, boundary)
            yield from gradual_regression(findings)
            if self.triage.newest:
                yield self._newest(self.triage.newest)
            yield from remedies(findings, verbose=self.verbose)
        if findings.interrupted or findings.inconclusive or findings.cells:
            yield from why_unfinished(findings)
        if self.triage.reply:
            yield Statement("Reply", self.triage.reply, _in_backticks(self.triage.reply))

    def outputs(self) -> list[tuple[str, str]]:
        """Return a heading and the output of each run that led to no answer, or that the reporter must judge."""
        outputs = []
        for attempt in self.triage.attempts:
            heading = f"With {combination(attempt.versions)} on Python {attempt.python}, in {attempt.seconds:.1f} s"
            outputs.append((heading, attempt.output or "(it printed nothing)"))
        return outputs

    def failures(self, answer: Iterable[Statement] = ()) -> Iterator[Statement]:
        """Yield what the reported failure is, and then the others in one statement."""
        yield from super().failures(answer)
        if not self._other_messages:
            return
        first, *rest = self._other_messages
        text = f"not what is reported: {first}"
        if rest:
            text += f"; and {counted(len(rest), 'other failure')}"
        yield Statement("other", text, (first,))

    def caveats(self) -> Iterator[Statement]:
        """Yield how the repro differs from the report's, and then the usual caveats."""
        triage = self.triage
        text = ""
        if triage.origin:
            text = "not the reporter's: " + "; ".join([triage.origin, *triage.mends])
        elif triage.mends:
            text = "as in the report, but " + "; ".join(triage.mends)
        if text:
            yield Statement("Repro", text, _in_backticks(text))
        yield from super().caveats()

    def files(self) -> Iterator[Statement]:
        """Yield where the drafts were written, and how to run them if no culprit was found."""
        triage = self.triage
        if not triage.folder:
            return
        text = f"{triage.folder} has matrix.toml and repro.py"
        if triage.other_drafts:
            text += f", and {counted(triage.other_drafts, 'more draft')}"
        yield Statement("Files", text)
        if not self.findings.culprits:
            yield Statement("Next", f"cd {shlex.quote(triage.folder)} && {_RUN_COMMAND}")

    def detailed_cells(self) -> list[CellResult]:
        """Return the two sides of the first boundary that a culprit tells of, or no cells."""
        for boundary in self.findings.boundaries:
            if self._is_told(boundary):
                return list(self.sides(boundary))
        return []

    def _sighting(self) -> Statement:
        """Return the statement on the reported failure as it showed here, with its time or memory if measured."""
        findings = self.findings
        triage = self.triage
        text = f"with {combination(triage.seen_with)}: {triage.seen}"
        if not findings.cells:
            return Statement("Seen", text, (triage.seen,))
        cell = self.cell(triage.seen_with)
        if cell.ratio is not None:
            text += f", {figure(cell, findings.compare)}; {ratio(cell)} that of {combination(findings.reference)}"
        if letter := self.letters.get(cell.behaviour):
            text += f"  ({letter} in the table)"
        return Statement("Seen", text, (triage.seen,))

    def _release(self, culprit: Culprit) -> Statement:
        """Return the statement on a release or a commit that brought or fixed the failure."""
        if culprit.change not in ("recovers", "changes") or is_commit(culprit.after or ""):
            return culprit_statement(self.findings, culprit, tells_newest=False)
        text = describe_change(culprit)
        if culprit.released:
            text += f", released {culprit.released}"
        if culprit.candidates:
            text += f"; or {describe_versions(culprit.candidates)}, which could not be judged"
        if culprit.change == "changes":
            return Statement("Changed", f"{text}; it does something else, which the report does not call right")
        return Statement("Fixed", f"{text}; no earlier release that was tried passes")

    def _other_boundaries(self) -> list[Boundary]:
        """Return the recoveries and the exact boundaries that no culprit tells of."""
        untold = [boundary for boundary in self.findings.boundaries if not self._is_told(boundary)]
        return [boundary for boundary in untold if boundary.change == "recovers" or not boundary.holes]

    def _is_told(self, boundary: Boundary) -> bool:
        """Return whether the statement on some culprit names this boundary, as its change or as its recovery."""
        changes = {(culprit.name, culprit.after) for culprit in boundary.culprits}
        names = {culprit.name for culprit in boundary.culprits}
        for culprit in self.findings.culprits:
            if (culprit.name, culprit.after) in changes:
                return True
            if culprit.name in names and culprit.recovers == boundary.after.get(culprit.name):
                return True
        return False

    def _newest(self, newest: Trial) -> Statement:
        """Return the statement on whether the newest releases still have the bug."""
        names, *others = [f"{name} {version}" for name, version in newest.versions.items()]
        if others:
            names += f" with {' and '.join(others)}"
        if newest.python not in self.findings.pythons:
            names += f" (on Python {newest.python})"
        if self.triage.persists and self.triage.origin:  # the package may have made up for it in some other way
            return Statement("Newest", f"{names} fails that script too")
        if self.triage.persists:
            return Statement("Newest", f"{names} still has the bug")
        changed = [culprit for culprit in self.findings.culprits if culprit.change == "changes"]
        if newest.outcome == "pass" and changed:
            return Statement("Newest", f"{names} does as {changed[0].after} does")
        if newest.outcome == "pass":
            return Statement("Newest", f"{names} passes")
        if newest.signature.startswith("output "):
            return Statement("Newest", f"{names} prints neither the one nor the other: {newest.signature}")
        verdict = "cannot be judged, since it fails in another way"
        if newest.outcome in HOLES:
            verdict = "could not be tried"
        return Statement("Newest", f"{names} {verdict}: {newest.signature}", (newest.signature,))
