"""A cell is what an install of its resolved set gives, however often its packages have been in other cells."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.project import PYTHON, finish, wait_until
from tests.support.systems import CONFINING, on
from vbisect.system.cache import Cache
from vbisect.system.uv import uv_program

# It prints the mode and a digest of each file of its environment.
LISTING = """
import hashlib, json, os, sys
files = {}
for parent, folders, names in os.walk(sys.prefix):
    folders[:] = [name for name in folders if name != "__pycache__"]
    for name in folders + names:
        path = os.path.join(parent, name)
        content = open(path, "rb").read() if os.path.isfile(path) else b""
        files[os.path.relpath(path, sys.prefix)] = [os.lstat(path).st_mode, hashlib.sha256(content).hexdigest()]
json.dump(files, open(sys.argv[1], "w"))
"""
# These hold the name of the environment's folder, or the time of the install.
OWN_TO_EACH_INSTALL = ("activate", "pyvenv.cfg", "uv_cache.json", "RECORD", "_vbisect_pytest_plugin.py")


def comparable(listing):
    files = json.loads(listing.read_text())
    return {path: file for path, file in files.items() if not os.path.basename(path).startswith(OWN_TO_EACH_INSTALL)}


def assert_is_as_uv_installs_it(project, *versions):
    """Compare the cell with these versions, in a real run, with uv's own install of the same packages."""
    ours = project.shared("ours.json")
    theirs = project.shared("theirs.json")
    listing = project.write("listing.py", LISTING)
    result = project.json("show", "matrix.toml", *versions, "--", "python", "listing.py", ours)
    assert result.picture == "."

    venv = project.root / "by-hand"
    uv = [uv_program(), "--quiet", "--cache-dir", project.root / "uv"]
    pins = [f"{name}=={version}" for name, version in result.packages(0).items()]
    python = os.path.realpath(sys.executable)
    subprocess.run([*uv, "venv", "--relocatable", "--python", python, venv], env=project.variables, check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, "--no-deps", *pins], env=project.variables, check=True)
    subprocess.run([venv / "bin/python", listing, theirs], check=True)
    assert comparable(ours) == comparable(theirs)


def test_namespaces_path_files_scripts_and_data_files(index, project):
    for version in ("1.0", "2.0"):
        files = {
            f"space/deep/one{version[0]}.py": "",
            "one.py": "def main(): print('ran')",
            f"one-{version}.data/data/share/doc/one{version}.txt": "text",
            f"one-{version}.data/scripts/tool": "#!python\nimport one",
            f"one-{version}.data/headers/one.h": "",
        }
        index.publish("one", version, files=files, script="one")
        files = {
            "space/deep/two/__init__.py": f"VERSION = {version}",
            "more/hidden.py": "",
            "two.pth": "more",
            f"two-{version}.data/data/share/doc/two.txt": version,
        }
        index.publish("two", version, files=files)
    repro = "import subprocess, hidden, space.deep.two; [subprocess.check_call(name) for name in ('one', 'tool')]"
    project.set_up("one = '*'\ntwo = '*'", repro=repro)

    assert project.run("--all").picture == "...."
    assert_is_as_uv_installs_it(project, "one==1.0", "two==2.0")


@pytest.mark.pypi
def test_real_wheels_with_a_shared_namespace_and_libraries_found_by_rpath(real_project):
    others = ["googleapis-common-protos==1.65.0", "numpy==2.2.1", "jupyterlab-pygments==0.3.0", "setuptools==75.6.0"]
    repro = "import numpy, google.api.http_pb2; assert numpy.linalg.det(numpy.eye(2)) == 1"
    real_project.set_up("protobuf = ['5.28.3', '5.29.2']", f"with = {others}", repro, python=f"'{sys.executable}'")

    assert real_project.run("--all").picture == ".."
    assert_is_as_uv_installs_it(real_project, "protobuf==5.28.3")


@on(["overlay", "landlock"])
def test_a_release_never_runs_anothers_bytecode(index, project, system):
    for number in (1, 2, 3):
        files = {"same_size.py": f"assert {number} != 2", "space/__init__.py": f"WHO = {number}"}
        index.publish("same-size", f"{number}.0", files=files)
    index.publish("zed", "1.0", files={"zed.py": "FILES = 0"})
    index.publish("zed", "2.0", files={"zed.py": "FILES = 1", "space/__init__.py": "WHO = 9"})
    repro = "import same_size, space, zed; assert (space.WHO == 9) == zed.FILES"
    project.set_up("same-size = '*'\nzed = '*'", repro=repro)

    assert project.run("--all", "-j1", prefix=system).picture == "..FF.."


@on(["overlay", "landlock"])
def test_a_wheel_is_installed_and_compiled_once_for_all_its_cells(index, project, system):
    index.series("lib", "...")
    index.series("other", "...")
    project.set_up("lib = '*'\nother = '*'", repro="import lib, other")

    assert project.run("--all", "-j1", prefix=system).picture == "." * 9

    packages = Cache(project.cache).packages
    assert len(list(packages.glob("*/*"))) == len(list(packages.rglob("*.pyc"))) == 6


@on(CONFINING)
def test_a_repro_that_writes_into_its_environment_spoils_no_other_cell(index, project, system):
    index.series("lib", "..")
    index.publish("shared", "1.0", files={"shared/__init__.py": "", "shared/data/a": "", "shared/b": ""})
    project.set_up(settings="with = ['shared']", repro="""
        import os, sys, shared
        os.chdir(os.path.dirname(shared.__file__))
        assert not hasattr(shared, "SPOILT") and not os.access("b", os.X_OK)
        open(shared.__file__, "a").write("SPOILT = True")
        os.chmod("b", 0o755)
        os.rename("data", "moved")
        for path in ("new.py", "../new.pth", sys.prefix + "/bin/new"):
            open(path, "x")
    """)  # fmt: skip
    assert project.run("--repeat", "2", prefix=system).picture == ".."

    project.write("repro.py", """
        import os, shared
        assert not hasattr(shared, "SPOILT")
        open(os.path.dirname(shared.__file__) + "/data/new", "x")
    """)  # fmt: skip
    assert project.run("--repeat", "2", prefix=system).picture == ".."


def test_a_writable_folder_that_holds_the_cache_does_not_lay_the_cells_open(index, project):
    index.series("lib", "..")
    project.set_up(repro="import lib; assert not hasattr(lib, 'SPOILT'); open(lib.__file__, 'a').write('SPOILT = 1')")
    project.cache.mkdir()

    assert project.run("--repeat", "2", "--writable", project.cache).picture == ".."


@on(["landlock"])
def test_what_a_killed_run_wrote_is_not_believed(index, project, system):
    index.series("lib", ".")
    written = project.shared("written")
    project.set_up(repro=f"""
        import lib, time
        open(lib.__file__, "a").write("assert False")
        open({str(written)!r}, "w")
        time.sleep(60)
    """)  # fmt: skip
    process = project.start("run", "matrix.toml", "repro.py", prefix=system)
    wait_until(written.exists)
    process.kill()
    finish(process)

    project.write("repro.py", "import lib")
    assert project.run().picture == "."


def test_a_file_that_is_lost_while_a_package_rests_is_not_taken_for_the_bug(index, project):
    index.series("lib", ".A")
    project.set_up()
    project.run()
    for file in project.cache.rglob("lib.py"):
        file.unlink()

    assert project.run("--rerun").picture == ".F"


def test_the_scripts_of_pips_installs_work_in_every_cell(index, project):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("lib", version, "def main(): assert VERSION != '3.0'", script="tool")
    project.set_up(python=f"'{PYTHON}'")

    assert project.json("run", "matrix.toml", "--backend", "virtualenv", "--", "tool").picture == "..F"
