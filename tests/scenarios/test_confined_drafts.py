"""What `triage` and `init` wrote, under the commands that come next."""

import sys

import pytest

from tests.support.project import PYTHON

pytestmark = pytest.mark.usefixtures("bubblewrap")


def test_a_draft_sees_none_of_the_users_files_in_any_command(index, project):
    index.series("lib", "..")
    private = project.write(".env", "mine")
    code = f"import os, lib\nassert not os.path.exists('.env') and not os.path.exists({str(private)!r})\n"
    project.write("report.md", f"# lib 2.0 fails\n\n```python\n{code}```\n\n```\nAssertionError: no\n```\n")
    assert project.vbisect("triage", "report.md", "-p", PYTHON, "--draft").code == 0
    draft, axes = "triage-lib/repro.py", ("-P", "lib==1.0", "-p", PYTHON)

    ran = project.json("run", *axes, draft)
    wrapped = project.json("show", *axes, "--", "sh", "-c", f"python {draft}")
    entered = project.vbisect("shell", "triage-lib/matrix.toml", "lib==1.0", "--", "python", draft)
    call = f"vbisect.run({{'python': '{PYTHON}', 'packages': {{'lib': '1.0'}}, 'sandbox': False}}, '{draft}')"
    through_api = project.vbisect(prefix=(sys.executable, "-c", f"import vbisect; print({call}.cells[0].failed)"))

    assert (ran.picture, wrapped.picture, entered.code, through_api.stdout) == (".", ".", 0, "False\n")
    assert ran.report["script"] == code and "--no-sandbox" in ran.stderr
    assert project.json("run", *axes, "--cluster", "local", "--rerun", "-j", "1", draft).picture == "."
    assert project.json("run", *axes, "--no-sandbox", draft).picture == "F"


def test_a_draft_that_builds_gets_its_archive_from_another_folder(index, project):
    index.publish("maker", "1.0", "", day=10)
    index.publish("maker", "2.0", "raise KeyError('dashes are not allowed')", day=20)
    index.publish_source("oldie", "0.6", before_build="import maker", build_requires=["maker"])
    report = "# Cannot install oldie with maker 2.0\n`pip install oldie` ends in `KeyError: 'dashes are not allowed'`"
    assert project.vbisect("triage", "-p", PYTHON, "--draft", "--into", "there", stdin=report).code == 0

    assert project.json("run", "there/matrix.toml", "there/repro.py").picture == ".F"


def test_a_source_build_for_the_matrix_of_init_is_confined(index, project):
    mark = project.root / "mark"
    touch = f"import os\nif os.path.isdir({str(project.folder)!r}): open({str(mark)!r}, 'w')\n"
    index.publish_source("lib", "1.0", before_build=touch)
    drafted = project.vbisect("init", stdin=f"lib 1.0 is broken on Python {PYTHON}.")
    project.write("matrix.toml", drafted.stdout.replace("sandbox = true", "sandbox = false"))

    assert project.vbisect("shell", "matrix.toml", "lib==1.0", "--", "python", "-c", "import lib").code == 0
    assert not mark.exists()
