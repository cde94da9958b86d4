"""The parts of a report, in plain text. Each format only decides how they look."""

import re
from collections.abc import Iterable, Iterator

from vbisect.model.findings import CellResult, Findings
from vbisect.reports.notation import Notation
from vbisect.reports.statements import advice, boundaries, bounds, caveats, culprits, failures, upgrades, verification
from vbisect.reports.statements.statement import Statement

_MOST_NAMES_IN_TITLE = 6
_MOST_DETAILED_CELLS = 8
_SAFE_URL = re.compile(r"https?://[^\s<>\"\\]+")


class ReportText(Notation):
    """Words each part of the report on some findings. The template `page/page.html` calls these members by name."""

    def __init__(self, findings: Findings, *, verbose: bool = False) -> None:
        super().__init__(findings)
        self.verbose = verbose

    @property
    def shows_grid(self) -> bool:
        """Return whether the table of cells says anything that the answer does not."""
        findings = self.findings
        return bool(findings.cells) and "side" not in findings.axes and not self._is_only_culprits

    @property
    def _is_only_culprits(self) -> bool:
        """Return whether the report keeps to the culprits, and leaves out how the other releases did."""
        return self.findings.job == "blame" and bool(self.findings.culprits) and not self.verbose

    @property
    def title(self) -> str:
        """Return the axes, or for two sides the culprits, or else the name of the command."""
        findings = self.findings
        if "side" in findings.axes:
            names = [culprit.name for culprit in findings.culprits[:_MOST_NAMES_IN_TITLE]]
            title = ", ".join(dict.fromkeys(names))
        else:
            title = " x ".join(findings.axes)
        return title or f"vbisect {findings.job}"

    @property
    def setting(self) -> str:
        """Return the platform, after the Python if there is only one."""
        findings = self.findings
        if len(findings.pythons) == 1:
            return f"Python {findings.pythons[0]}, {findings.platform}"
        return findings.platform

    @property
    def effort(self) -> str:
        """Return how many of the cells ran, or in a plan can run."""
        total = len(self.findings.cells)
        if self.is_plan:
            return f"{self.kinds['unknown']:,} of {total:,} cells can run"
        ran = [cell for cell in self.observed if cell.runs > 0]
        return f"ran {len(ran):,} of {total:,} cells"

    @property
    def provenance(self) -> str:
        """Return the line at the foot: what ran, where, and with which tools."""
        findings = self.findings
        parts = [findings.repro, findings.platform]
        if findings.pythons:
            parts.append(f"Python {', '.join(findings.pythons)}")
        if findings.resolve == "era":
            parts.append("other packages as of each cell's day")
        elif findings.resolve:
            parts.append(f"other packages as of {findings.resolve}")
        parts += [f"{name} {version}" for name, version in findings.tools.items()]
        return "; ".join(part for part in parts if part)

    def answer(self, *, describing: bool = False) -> Iterator[Statement]:
        """Yield the answer: what changes where, what is to blame, and what to do.

        With `describing`, nothing comes before it, so it says what each failure is where it first names it.
        """
        findings = self.findings
        if self.is_plan:
            for axis, versions in findings.axes.items():
                yield Statement(axis, ", ".join(self.version(axis, version) for version in versions))
            return
        yield from boundaries.overall_result(self)
        if self._is_only_culprits:
            yield from culprits.earlier_failures(self)
        else:
            yield from boundaries.boundary_statements(self, describing=describing)
        yield from boundaries.gradual_regression(findings)
        yield from culprits.culprit_statements(self)
        yield from bounds.bound_statements(findings)
        if findings.job == "upgrade":
            yield from upgrades.upgrade_statements(findings)
        else:
            yield from advice.diagnoses(findings)
            yield from advice.remedies(findings, verbose=self.verbose)
            yield from advice.file_review(findings)
        if findings.verification:
            yield from verification.verdict_statements(findings.verification)
        yield from caveats.why_unfinished(findings)

    def failures(self, answer: Iterable[Statement] = ()) -> Iterator[Statement]:
        """Yield what each lettered failure is, but for those that the `answer` has told in full."""
        told: set[str] = set()
        for statement in answer:
            has_letter = statement.text.partition(": ")[0] in self.letters.values()
            if has_letter or statement.label == "Seen" or not self.shows_grid:
                told.update(statement.code)
        if self._is_only_culprits or (self.findings.culprits and "side" in self.findings.axes):
            told.update(text for cell in self.failure_examples for text in (cell.message, cell.signature))
        return failures.failure_statements(self, told)

    def caveats(self) -> Iterator[Statement]:
        """Yield the notes, the warnings, and why some cells could not run."""
        return caveats.notes_and_warnings(self.findings, verbose=self.verbose)

    def scope(self) -> Iterator[Statement]:
        """Yield the statements on what the answer covers."""
        return caveats.scope(self, verbose=self.verbose)

    def files(self) -> Iterator[Statement]:
        """Yield what was left on this machine, which is nothing to share. Only a triage leaves anything."""
        yield from ()

    def outputs(self) -> list[tuple[str, str]]:
        """Return a heading and the output of each run that is shown whole. Only a triage with no answer has any."""
        return []

    def diffs(self) -> list[tuple[str, str]]:
        """Return a heading and a diff for each of the first few changes of output."""
        return boundaries.output_diffs(self)

    @property
    def file_diff(self) -> str:
        """Return the edits of the user's files as one diff, which is empty if there are none."""
        return "\n".join(review.diff for review in advice.reviews_of(self.findings) if review.diff)

    def comparison(self) -> list[list[str]]:
        """Return the table of bounds, of upgrades or of a candidate fix, headings first. Other reports have no rows."""
        if self.findings.bounds:
            return bounds.bounds_table(self.findings.bounds)
        if self.findings.caps:
            return upgrades.caps_table(self.findings.caps)
        if self.findings.upgrades:
            return upgrades.upgrades_table(self.findings.upgrades)
        if self.findings.verification:
            return verification.verification_table(self, self.findings.verification)
        return []

    def links(self) -> list[tuple[str, str]]:
        """Return the label and the URL of each link that is safe to put on a page."""
        links = []
        for package, urls in self.findings.links.items():
            for label, url in urls.items():
                if _SAFE_URL.fullmatch(url):
                    links.append((f"{package} {label}", url))
        return links

    def detailed_cells(self) -> list[CellResult]:
        """Return the cells worth showing in full: the sides of each boundary, and one of every other behaviour."""
        cells: list[CellResult] = []
        for boundary in self.findings.boundaries:
            cells += self.sides(boundary)
        shown = {cell.behaviour for cell in cells}
        examples = {cell.behaviour: cell for cell in self.evidence if cell.behaviour not in shown}
        cells += examples.values()
        distinct = {id(cell): cell for cell in cells}  # a cell cannot be hashed
        return [cell for cell in distinct.values() if cell.detail][:_MOST_DETAILED_CELLS]
