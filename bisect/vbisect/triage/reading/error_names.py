"""The dotted names of which a report's errors and warnings speak, as in "`np.float_` was removed"."""

import re

from vbisect.triage.reading.files import FILE
from vbisect.triage.reading.snippets import ALIASES
from vbisect.triage.reading.symptom import Symptom

_MOST_NAMES = 2
_DOTTED = re.compile(r"(?<![\w./\\-])[a-z]\w{1,40}(?:\.[A-Za-z_]\w{0,60}){1,6}(?![\w/])", re.ASCII)
_TELLS_OF_A_NAME = re.compile(r"(?i)remov|deprecat|moved|renamed|separate|no longer")


def names_in_errors(symptom: Symptom) -> list[str]:
    """Return the first dotted name in each message which says that something is gone, or soon will be."""
    messages = [error.message for error in symptom.errors if _TELLS_OF_A_NAME.search(error.message)]
    found: list[str] = []
    for message in messages:
        found += _DOTTED.findall(FILE.sub(" ", message))[:1]
    return list(dict.fromkeys(found))[:_MOST_NAMES]


def module_in(name: str) -> str:
    """Return the module that a dotted name starts with: `numpy` for `np.float_`."""
    head = name.partition(".")[0]
    return ALIASES.get(head, head)
