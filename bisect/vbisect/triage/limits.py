"""How long and how often a draft is run, where the user does not say."""

import dataclasses
import re

from vbisect.model.matrix import Matrix
from vbisect.triage.reading.symptom import Draft, Symptom

# "while True", "itertools.count()", "range(10**9)"
_ENDLESS = re.compile(r"while (True|1)|count\(\)|range\((\d(_?\d){7}|10 ?\*\* ?([789]|\d\d)|int\(1e([789]|\d\d))")
_FLAKY_RUNS = 8
_ENDLESS_SECONDS = 5
_HANG_SECONDS = 10
_SLOW_SECONDS = 20
_USUAL_SECONDS = 30


def with_limits(matrix: Matrix, draft: Draft, symptom: Symptom) -> Matrix:
    """Return the matrix with the `repeat` and `timeout` that suit a draft, unless the user has set them."""
    is_of_costs = {"time", "memory"} & symptom.complaints
    if "flaky" in symptom.complaints and not is_of_costs and "repeat" not in matrix.places:
        matrix = dataclasses.replace(matrix, repeat=_FLAKY_RUNS)
    if "timeout" in matrix.places:
        return matrix
    if "memory" in symptom.complaints and _ENDLESS.search(draft.script):
        seconds = _ENDLESS_SECONDS
    elif "time" in symptom.complaints:
        seconds = _SLOW_SECONDS
    elif "hang" in symptom.complaints:
        seconds = _HANG_SECONDS
    else:
        seconds = _USUAL_SECONDS
    return dataclasses.replace(matrix, timeout=seconds, places=matrix.places | {"timeout": ""})
