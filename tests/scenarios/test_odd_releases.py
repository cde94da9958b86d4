"""Releases that are packed oddly, or badly, neither vanish nor end a search."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from packaging.version import Version

from tests.support import wheels
from vbisect.system.uv import uv_version

BUG = "raise ValueError('the bug')"
BACKENDS = ["uv", "virtualenv"]
INFO = "lib-2.0.dist-info/"


def test_the_highest_build_tag_that_is_not_yanked_is_installed(index, project):
    for tag, code, yanked in [("", BUG, False), ("9-", BUG, False), ("10-", "", False), ("11-", BUG, True)]:
        _, content = wheels.wheel("lib", "1.0", code)
        index.add("lib", (f"lib-1.0-{tag}py2.py3-none-any.whl", content), yanked=yanked)
    project.set_up()

    assert project.run().picture == "."


def source(name, version, suffix, compress, code=""):
    """Returns the name and content of a source release in another kind of archive."""
    _, content = wheels.sdist(name, version, code)
    return f"{name}-{version}{suffix}", compress(gzip.decompress(content))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.lengthy
def test_every_kind_of_archive_is_built_or_is_a_hole(index, project, backend):
    index.add("lib", source("lib", "1.0", ".tar.bz2", bz2.compress))
    index.add("lib", source("lib", "2.0", ".tar.xz", lzma.compress))
    index.add("lib", source("lib", "3.0", ".tgz", gzip.compress))
    index.add("lib", source("lib", "4.0", ".tar", bytes, BUG))
    for version, suffix in [("5.0", ".tbz"), ("6.0", ".tar.lz"), ("7.0", ".tar.zst"), ("8.0", ".tar.gz")]:
        index.add("lib", (f"lib-{version}{suffix}", b"no archive"))
    project.set_up()

    assert project.run("--all", "--backend", backend).picture == "...F????"


def test_a_dependency_may_be_a_bzip2_archive_alone(index, project):
    index.add("dep", source("dep", "1.0", ".tar.bz2", bz2.compress))
    index.publish("lib", "1.0", "import dep", requires=["dep"], day=1)
    project.set_up()

    assert project.run().picture == "."


def edited_wheel(changes):
    """Returns the content of a wheel of lib 2.0 with some files replaced, or left out where they are None."""
    _, content = wheels.wheel("lib", "2.0")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in (files | changes).items():
            if data is not None:
                archive.writestr(name, data)
    return buffer.getvalue()


BROKEN = {
    "version": wheels.wheel("lib", "2.0.dev0")[1],
    "name": wheels.wheel("other", "2.0")[1],
    "no zip": b"no archive",
    "no METADATA": edited_wheel({INFO + "METADATA": None}),
    "no WHEEL": edited_wheel({INFO + "WHEEL": None}),
    "no RECORD": edited_wheel({INFO + "RECORD": None}),
    "future format": edited_wheel({INFO + "WHEEL": "Wheel-Version: 2.0\nRoot-Is-Purelib: true\n"}),
    "checksum": edited_wheel({}).replace(b"VERSION =", b"VERSIOM ="),
    "unknown data": edited_wheel({"lib-2.0.data/odd/file": ""}),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("defect", BROKEN)
@pytest.mark.lengthy
def test_a_wheel_that_is_refused_for_good_is_a_hole(index, project, defect, backend):
    index.publish("lib", "1.0")
    index.add("lib", ("lib-2.0-py2.py3-none-any.whl", BROKEN[defect]))
    project.set_up()
    expected = ".?"
    if (defect, backend) == ("no RECORD", "uv") and Version(uv_version()) >= Version("0.14"):
        expected = ".."  # from then on, uv installs it

    result = project.run("--all", "--backend", backend)

    assert (result.code, result.picture) == (0, expected)


@pytest.mark.parametrize("defect", ["version", "no zip"])
def test_a_dependency_steps_back_from_a_broken_wheel(index, project, defect):
    index.publish("lib", "1.0")
    index.add("lib", ("lib-2.0-py2.py3-none-any.whl", BROKEN[defect]))
    index.publish("app", "1.0", requires=["lib"], day=1)
    index.publish("app", "2.0", requires=["lib>=2"], day=2)
    project.set_up("app = '*'")

    result = project.run("--all")

    assert result.picture == ".?"
    assert result.packages(0)["lib"] == "1.0"


def test_a_wheel_with_a_misnamed_folder_runs_since_uv_takes_it(index, project):
    _, content = wheels.wheel("lib", "0.0.0", files={"lib.py": ""})
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(buffer, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, original.read(name).replace(b"Version: 0.0.0", b"Version: 2.0"))
    index.add("lib", ("lib-2.0-py2.py3-none-any.whl", buffer.getvalue()))
    project.set_up()

    assert project.run().picture == "."


@pytest.mark.parametrize("publish", ["publish", "publish_source"])
def test_a_page_in_place_of_a_file_with_no_hash_is_no_hole_and_is_not_kept(index, project, publish):
    getattr(index, publish)("lib", "1.0")
    index.html_only = True
    index.intercept = lambda handler: handler.path.startswith("/files/") and handler.answer(200, b"<p>Sign in</p>")
    project.set_up()

    assert project.run().code == 4

    index.intercept = lambda handler: False
    assert project.run().picture == "."


def test_a_script_with_a_future_import_runs_and_may_be_imported_in_place_of_its_module(index, project):
    script = '#!python\n"""A docstring."""\nfrom __future__ import annotations\nimport lib\n'
    index.publish("lib", "1.0", files={"lib.py": "", "lib-1.0.data/scripts/lib.py": script})
    project.set_up()

    result = project.json("run", "matrix.toml", "--", "sh", "-c", "lib.py")

    assert (result.code, result.picture, result.report.get("warnings")) == (0, ".", None)
