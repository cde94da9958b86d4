"""A stored run is reused while what it depended on is unchanged, and no longer."""

import os
import py_compile

import pytest

from tests.support.project import PYTHON, require_python, unseen

NATIVE = """
import ctypes
def native(path):
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(path.encode(), 0), text, 8)
    return text.value.decode()
"""

# How the repro comes by the text "1", and the file that holds it.
WAYS = {
    "a computed name": ("open('atad'[::-1]).read()", "data"),
    "native code": ("native('atad'[::-1])", "data"),
    "native code, by an absolute path": ("native('TOP/data')", "../data"),
    "native code, by a variable": ("native(os.environ['DATA'])", "../data"),
    "a child process": ("os.popen('cat d*a').read()", "data"),
    "the folder above": ("open('../data').read()", "../data"),
    "a computed absolute path": ("open(os.path.dirname(os.environ['DATA']) + '/da' + 'ta').read()", "../data"),
    "a glob outside": ("open(glob.glob('TOP/da*')[0]).read()", "../data"),
    "the home folder": ("open(os.path.expanduser('~') + '/data').read()", "../data"),
}
# What the repro asserts until a file is made.
ABSENCES = {
    "exists": ("not os.path.exists('wen'[::-1])", "new"),
    "exists outside": ("not os.path.exists(os.environ['DATA'][:-4] + 'new')", "../new"),
    "listing": ("'wen'[::-1] not in os.listdir('.')", "new"),
    "glob": ("not glob.glob('n*')", "new"),
    "import": ("__import__('colorsys')", "colorsys.py"),
    "shell": ("os.system('test -f ne?')", "new"),
}


@pytest.fixture(autouse=True)
def _one_release(index, project):
    index.series("lib", ".")
    project.variables |= {"DATA": str(project.root / "data")}


@pytest.fixture(params=[PYTHON, "3.7", "2.7"])
def set_up(request, project, tmp_path):
    path = require_python(request.param, tmp_path).path

    def set_up(condition):
        code = f"import glob, os, lib\n{NATIVE}assert {condition}".replace("TOP", str(project.root))
        project.set_up(repro=code, python=repr(path))

    return set_up


def test_every_way_of_reading_a_file_counts(project, set_up):
    project.variables["HOME"] = str(project.root)
    for way, (expression, name) in WAYS.items():
        set_up(f"{expression} == '1'")
        project.write(name, "1")
        assert project.run().picture == ".", way

        project.write(name, "2")
        assert project.run().picture == "F", way


def test_a_file_that_was_not_there_counts(project, set_up):
    for way, (condition, name) in ABSENCES.items():
        set_up(condition)
        assert project.run().picture == ".", way

        made = project.write(name, "1 / 0")
        assert project.run().picture == "F", way
        made.unlink()


def test_reports_and_unrelated_files_void_nothing(project, set_up):
    set_up("glob.glob('*.json') is not None and open('data').read()")
    project.write("data", "1")
    project.write("notes.txt", "one")
    project.run("-o", "report.json")
    for name in ("notes.txt", "more/unrelated.py", "other.py"):
        project.write(name, "two")
    os.utime(project.folder / "data")

    again = project.vbisect("run", "matrix.toml", "repro.py", "-o", "another.json")

    assert "Reused 1 stored run," in again.words and again.stderr == ""


def test_a_helper_counts_though_only_its_bytecode_was_read(project):
    project.set_up(repro="import helper")
    py_compile.compile(project.write("helper.py", "import lib"))
    assert project.run().picture == "."

    project.write("helper.py", "import lib; 1 / 0")
    assert project.run().picture == "F"


def test_inputs_names_what_nothing_else_reveals(project):
    data = project.write("../elsewhere/data", "1")
    project.set_up(settings="inputs = ['../elsewhere/*']", repro=f"{NATIVE}assert native({unseen(data)}) == '1'")
    assert project.run().picture == "."

    data.write_text("2")
    assert project.run().picture == "F"


def test_a_log_is_no_input(project, tmp_path):
    project.set_up(repro=f"open({str(tmp_path / 'log')!r}, 'a').write('x')")

    assert (project.run().runs, project.run().runs) == (1, 0)


def test_a_variable_of_one_job_counts_only_if_it_is_read(project):
    project.set_up(repro="import os; os.environ.copy(); assert os.environ['BUILD_ID'] == '1'")
    job = {"BUILD_ID": "1", "BUILD_NUMBER": "1", "GITHUB_TOKEN": "first-token"}
    project.run(env=job)

    assert project.run(env=job | {"BUILD_NUMBER": "2", "GITHUB_TOKEN": "second-token"}).runs == 0
    assert project.run(env=job | {"BUILD_ID": "2"}).picture == "F"


@pytest.mark.parametrize(
    "command", [["tool"], ["sh", "-c", "tool || exit 1"], ["python", "-c", "import os; assert not os.system('tool')"]]
)
def test_a_command_on_the_path_counts_and_so_does_its_absence(project, command):
    project.set_up()
    project.variables["PATH"] += f"{os.pathsep}{project.root}/bin"

    def picture():
        return project.json("run", "matrix.toml", "--", *command).picture

    assert picture() in "sF"
    for code, expected in (("pass", "."), ("1 / 0", "F")):
        project.write("../bin/tool", f"#!/bin/sh\npython -c 'import lib; {code}'").chmod(0o755)
        assert picture() == expected


def test_results_move_with_the_folder(project):
    project.set_up(repro="open('matrix.toml')")
    project.run()

    project.folder = project.folder.rename(project.root / "moved")

    assert project.run().runs == 0
