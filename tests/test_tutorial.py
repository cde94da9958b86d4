"""The tutorial's files and commands, on the real packages, print what it shows."""

import re
import shlex

import pytest

from tests.support.project import ROOT, require_python

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
FILES = re.findall(r"(?s)Save this as `([\w.]+)`:\s+```\w+\n(.*?)```", TUTORIAL)
SESSIONS = re.findall(r"(?s)```console\n\$ vbisect (.*?)\n(.*?)```", TUTORIAL)


def steady(text):
    """Return the words of a text, without what depends on the machine or on the order of runs."""
    text = re.sub(r"Python 3\.11\.\d+, \w+ \w+", "Python", text)
    text = re.sub(r"ran \d+|\(?pass\)? \d+/|FAIL A \d+/", lambda count: count[0].strip("()0123456789/ "), text)
    return " ".join(text.replace("( ): none ran", "").split())


@pytest.mark.pypi
def test_the_tutorial(real_project, tmp_path):
    require_python("3.11", tmp_path)
    assert [name for name, _ in FILES] == ["repro.py", "matrix.toml", "requirements.txt"] and len(SESSIONS) == 5
    for name, text in FILES:
        real_project.write(name, text)

    for command, shown in SESSIONS:
        result = real_project.vbisect(*shlex.split(command), env={"COLUMNS": "100"})

        pattern = ".*".join(re.escape(part.strip()) for part in steady(shown).split("..."))
        assert result.code == 0 and re.fullmatch(pattern, steady(result.stdout)), result.stdout + result.stderr
