"""No write of a run reaches a real file, and each run starts from the same state, by every means of confining it."""

import os
import shutil
import socket
import sys
import threading

import pytest

from tests.support.project import finish, missing, wait_until
from tests.support.systems import CONFINING, OVERLAYS, SYSTEMS, on
from vbisect.execution.runs.snapshot import WHOLE


@pytest.fixture(autouse=True)
def _a_home_and_a_library(index, project):
    if sys.platform != "linux" or not shutil.which("unshare"):
        missing("Linux with util-linux")
    index.series("lib", "..")
    project.variables["HOME"] = str(project.write("../home/settings", "pristine").parent)


@on(SYSTEMS)
def test_whatever_a_run_does_to_its_folder_is_undone(project, system):
    for name in ("a/b/c", "kept", "linked", "../up", "../elsewhere/far"):
        project.write(name, "pristine")
    (project.folder / "absolute").symlink_to(project.folder / "kept")
    project.set_up(repro="""
        import os, tempfile
        assert [open(name).read() for name in ("a/b/c", "kept", "linked", "../up")] == ["pristine"] * 4
        assert sorted(os.listdir()) == ["a", "absolute", "kept", "linked", "matrix.toml", "repro.py"]
        before = os.stat("kept")
        os.link("linked", "other name")
        for name in ("absolute", "../up", "a/b/c", "other name"):
            open(name, "w").write("altered!")
        os.remove("other name")
        os.utime("kept", ns=(before.st_atime_ns, before.st_mtime_ns))
        os.rename("a", "moved")
        os.rename(tempfile.mkstemp()[1], "from the temporary folder")
        os.symlink(os.environ["REAL"], "a")
    """)  # fmt: skip

    result = project.run("--repeat", "3", env={"REAL": str(project.root / "elsewhere")}, prefix=system)

    assert result.picture == "..", result.signatures
    assert {(project.folder / name).read_text() for name in ("a/b/c", "kept", "linked", "../up")} == {"pristine"}
    assert (project.root / "elsewhere/far").read_text() == "pristine"


@on(CONFINING)
def test_a_cache_in_the_home_folder_is_private_to_each_run(project, system):
    project.set_up(repro="""
        import os, lib
        assert open(os.path.expanduser("~/settings")).read() == "pristine"
        os.makedirs(os.path.expanduser("~/.cache/lib"))
    """)  # fmt: skip

    assert project.run("--repeat", "2", prefix=system).picture == ".."
    assert os.listdir(project.root / "home") == ["settings"]


WAYS_OUT = """
import os, pathlib, lib
for path in (pathlib.Path.cwd().parent / "beside/file", "link/file", os.environ["ABSOLUTE"], "huge"):
    with open(path, "r+") as file:
        assert file.read(8) == "pristine"
        file.seek(0)
        file.write("altered!")
"""


@pytest.fixture
def real_files(project):
    files = [project.write(name, "pristine") for name in ("../beside/file", "../far/file", "../home/file", "huge")]
    (project.folder / "link").symlink_to(project.root / "far")
    project.variables["ABSOLUTE"] = str(files[2])
    project.set_up(repro=WAYS_OUT)
    with open(project.folder / "dataset", "wb") as file:
        file.truncate(WHOLE.size + 1)
    return files


@on(OVERLAYS)
def test_writes_in_a_huge_folder_through_a_link_or_beside_it_work_and_reach_nothing(project, real_files, system):
    assert project.run("--repeat", "2", prefix=system).picture == ".."
    assert {file.read_text() for file in real_files} == {"pristine"}


def test_a_write_that_cannot_be_kept_private_is_refused_and_is_not_the_bug(project, real_files):
    result = project.run(prefix=SYSTEMS["landlock"])

    assert result.code == 4 and f"--writable {real_files[0].resolve()}" in result.stderr
    assert {file.read_text() for file in real_files} == {"pristine"}


def test_where_nothing_confines_writes_no_real_file_is_linked(project, real_files):
    assert "too large to copy" in project.run(prefix=SYSTEMS["nothing"]).stderr

    (project.folder / "dataset").unlink()
    project.write("repro.py", "import lib; open('link/file', 'r+').write('altered!')")
    result = project.run(prefix=SYSTEMS["nothing"])

    assert result.picture == ".." and "cannot confine writes" in result.report["warnings"][0]
    assert {file.read_text() for file in real_files} == {"pristine"}


@on(SYSTEMS)
@pytest.mark.parametrize("opened", ["out", "."])
def test_writable_opens_a_real_path(project, system, opened):
    log = project.write("out/log", "")
    project.set_up(repro="import lib; open('out/log', 'a').write(lib.VERSION); open('other', 'w')")

    result = project.run("-j", "1", "--writable", opened, prefix=system)

    assert result.picture == ".." and log.read_text() in ("1.02.0", "2.01.0")
    assert (project.folder / "other").exists() == (opened == ".")


@on(SYSTEMS)
def test_a_checkout_in_a_writable_folder_is_no_answer_and_is_not_removed(project, system):
    checkout = project.write("lib.py", "")
    project.set_up()

    result = project.run("--writable", ".", prefix=system)

    assert result.code == 3 and "imported from outside the cell" in result.report["inconclusive"] and checkout.exists()


@on(CONFINING)
def test_a_service_on_a_unix_socket_can_be_reached(project, system, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    project.set_up(repro=f"import lib, socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()

        assert project.run(prefix=system).picture == ".."


def test_an_edit_during_the_search_does_not_reach_its_runs(project):
    helper = project.write("helper.py", "")
    with socket.create_server(("127.0.0.1", 0)) as server:
        wait = f"socket.create_connection({server.getsockname()}).recv(1)"
        project.set_up(repro=f"import helper, lib, socket; {wait}")
        runs = []

        def edit_and_answer():
            for _ in range(2):
                with server.accept()[0]:
                    helper.write_text("raise ValueError('half-way through an edit')")
                    runs.append(None)

        threading.Thread(target=edit_and_answer, daemon=True).start()
        process = project.start("run", "matrix.toml", "repro.py", "-j", "1", "--format", "json")
        wait_until(lambda: runs)

        assert finish(process).picture == ".."


@on(SYSTEMS)
def test_files_that_a_run_writes_are_compared(project, system):
    project.write("same", "as before")
    project.set_up(repro="import lib; open('same', 'w').write('as before'); open('out', 'w').write(lib.VERSION[0] * 3)")

    result = project.run("--compare", "output", prefix=system)

    assert result.picture == ".F" and result.report["cells"][1]["value"] == "[file out]\n222"
