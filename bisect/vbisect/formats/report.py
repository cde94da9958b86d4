"""Stored JSON reports."""

import itertools
import math
import os
from pathlib import Path

import msgspec

from vbisect.errors import InputError
from vbisect.formats.text import MEGABYTE, read_text
from vbisect.model.findings import SCHEMA, Findings

_HINT = "make one with `vbisect run ... -o report.json`"


class _Versioned(msgspec.Struct):
    schema: int


def load(path: str | os.PathLike[str]) -> Findings:
    """Read a JSON report that vbisect wrote."""
    name, content = read_text(Path(path), limit=1024 * MEGABYTE)
    try:
        if msgspec.json.decode(content, type=_Versioned).schema > SCHEMA:
            raise InputError("a newer vbisect wrote this report", "upgrade vbisect", name)
        findings = msgspec.json.decode(content, type=Findings)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not a vbisect report: {error}", _HINT, name) from None

    # Tools such as `jq -S` reorder keys, and with them the axes.
    def place(versions: dict[str, str]) -> tuple[str | None, ...]:
        return tuple(map(versions.get, findings.axes))

    cells = {place(cell.versions): cell for cell in findings.cells}
    size = math.prod(map(len, findings.axes.values())) if findings.axes else 0
    grid = list(itertools.product(*findings.axes.values())) if len(cells) == size > 0 else []
    sides = [place(side) for boundary in findings.boundaries for side in (boundary.before, boundary.after)]
    names = {name for b in findings.boundaries for name in (b.axis, *b.before, *b.after, *b.where)}
    if (
        len(cells) != size
        or cells.keys() != set(grid)
        or not all(side in cells and cells[side].observed for side in sides)
        or not names.union(findings.untried, findings.indifferent) <= findings.axes.keys()
    ):
        raise InputError("its cells and boundaries do not fit its axes", _HINT, name)
    return msgspec.structs.replace(findings, cells=tuple(cells[labels] for labels in grid))


def json_schema() -> dict[str, object]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Findings)}
