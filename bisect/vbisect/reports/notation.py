"""How a report writes versions, outcomes and blocks of cells."""

import itertools
import re
import string
from collections import Counter
from collections.abc import Sequence

from vbisect.model.findings import CellResult, Findings
from vbisect.model.outcome import FAILURES, Outcome
from vbisect.reports.folding import Band, Block, Folded

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
WORDS = {"fail": "FAIL", "crash": "CRASH", "timeout": "HANG", "uninstallable": "no install"}


class Notation:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.is_plan = findings, findings.job == "plan"
        self.observed = [cell for cell in findings.cells if cell.observed]
        self._by_versions = {tuple(map(cell.versions.get, findings.axes)): cell for cell in self.observed}
        self.kinds = Counter(cell.outcome for cell in findings.cells)
        self._compared = findings.verification.cells if findings.verification else ()
        self._evidence = [*self.observed, *(side for each in self._compared for side in (each.before, each.after))]
        failures = dict.fromkeys(cell.behaviour for cell in self._evidence if cell.failed)
        names = itertools.chain(string.ascii_uppercase, map("Z{}".format, itertools.count(2)))
        self._first_of_each = [next(cell for cell in self._evidence if cell.behaviour == each) for each in failures]
        self.letters = dict(zip(failures, names))

    def cell(self, versions: dict[str, str]) -> CellResult:
        return self._by_versions[tuple(versions[name] for name in self.findings.axes)]

    def band(self, axis: str, band: Band, joint: str = "-") -> str:
        yanked = self.findings.yanked.get(axis, ())
        return joint.join(
            short(version) + only_if(version in yanked, "*") for version in dict.fromkeys((band[0], band[-1]))
        )

    def word(self, outcome: Outcome) -> str:
        word = "to try" if outcome.kind == "unknown" and self.is_plan else outcome.kind
        return f"{WORDS.get(word, word)} {self.letters.get(outcome, '')}".strip()

    def block(self, block: Block) -> str:
        word = self.word(block.outcome) + only_if(block.forced, "!") + only_if(block.has_holes, "^")
        if block.outcome.kind not in FAILURES | {"pass", "skip"} and not block.observed:
            return word
        return f"{word if block.observed else f'({word})'} {block.observed}/{block.size}"

    def key(self, folded: Folded) -> list[str]:
        bands = [(folded.column_axis or "", band) for band in folded.columns]
        bands += [pair for row in folded.rows for pair in zip(folded.row_axes, row.bands)]
        texts = [self.block(block) for block in folded.blocks]
        marks = {
            "/": "n/m: n of m cells ran, the rest are inferred",
            "(": "( ): none ran",
            "^": "^: apart from conflicts",
            "!": "!: forced past declared requirements",
        }
        key = [meaning for mark, meaning in marks.items() if any(mark in text for text in texts)]
        return [*key, "*: yanked"] if any("*" in self.band(*band) for band in bands) else key

    def versions(self, axis: str, versions: Sequence[str]) -> str:
        """Versions of an axis, with neighbours joined into stretches."""
        chosen = set(versions)
        groups = [
            tuple(group) for kept, group in itertools.groupby(self.findings.axes[axis], chosen.__contains__) if kept
        ]
        texts = [self.band(axis, group, " to " if len(group) > 2 else ", ") for group in groups]
        return ", ".join(texts) if len(texts) <= 6 else f"{', '.join(texts[:3])}, ... ({len(chosen)} in all)"


def only_if(condition: object, text: str) -> str:
    return text if condition else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{only_if(number != 1, 's')}"


def short(version: str) -> str:
    """A commit's hash is cut to its usual length."""
    return version[:10] if is_commit(version) else version


def is_commit(version: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40,64}", version))


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return _CONTROL.sub("", text)


def combination(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {short(version)}" for name, version in versions.items())
