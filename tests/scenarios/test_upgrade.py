"""`vbisect upgrade` goes as far forward as the repro allows, and writes only what has passed."""

import shutil
import subprocess

import pytest
from uv import find_uv_bin

from tests.support import wheels
from tests.support.index import Index
from tests.support.project import PYTHON, missing

MANIFEST = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = {}\n"


def tool(project, *words):
    command = [{"uv": find_uv_bin()}.get(words[0], words[0]), *words[1:]]
    done = subprocess.run(command, cwd=project.folder, env=project.variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def upgrade(project, *arguments, **options):
    return project.json("upgrade", "-p", PYTHON, *arguments, "repro.py", **options)


def rows(result):
    return {row["name"]: (row["before"], row["after"], row["held_by"]) for row in result.report.get("upgrades", ())}


def culprits(result):
    return {culprit["name"]: culprit["after"] for culprit in result.report.get("culprits", ())}


@pytest.fixture
def releases(project, index):
    """`top` needs `deep`, which breaks at 3.0, and from 2.0 on also `extra`. `mended` is bad only at 2.0."""
    index.publish("top", "1.0", "import deep", requires=["deep"], day=10)
    index.publish("top", "2.0", "import deep, extra", requires=["deep", "extra"], day=20)
    index.series("deep", "..AA")
    index.series("extra", ".")
    index.series("mended", ".A.")
    project.write("repro.py", "import top, mended")


def test_a_uv_lock_moves_through_uv_and_a_transitive_package_stays_back(project, index, releases):
    index.series("linter", "..")
    group = "[dependency-groups]\nlint = ['linter']"
    manifest = project.write("pyproject.toml", MANIFEST.format(["top", "mended"]) + group)
    tool(project, "uv", "lock", *(f"-P{name}==1.0" for name in ("top", "deep", "mended", "linter")))
    before = {path.name: path.read_bytes() for path in project.folder.iterdir()}

    gate = upgrade(project, "--check")
    assert gate.code == 1 and {path.name: path.read_bytes() for path in project.folder.iterdir()} == before
    result = upgrade(project, "--write")

    assert (result.code, culprits(result)) == (0, {"deep": "3.0"})
    assert rows(result) == {
        "deep": ("1.0", "2.0", "deep"),
        "extra": (None, "1.0", None),
        "mended": ("1.0", "3.0", None),
        "top": ("1.0", "2.0", None),
    }
    locked = tool(project, "uv", "export", "--locked", "--all-groups", "--no-hashes", "--no-annotate", "--no-header")
    assert locked.split() == ["deep==2.0", "extra==1.0", "linter==2.0", "mended==3.0", "top==2.0"]
    assert manifest.read_bytes() == before["pyproject.toml"] and "linter" in " ".join(result.report["notes"])


def test_one_run_is_enough_and_only_the_named_move(project, releases):
    pins = project.write("requirements.txt", b"\xef\xbb\xbfTop==1.0\r\ndeep==1.0\r\nmended == 1.0  # ours\r\n")

    result = upgrade(project, "--write", "Mended")

    assert (result.code, result.runs, rows(result)) == (0, 1, {"mended": ("1.0", "3.0", None)})
    assert pins.read_bytes() == b"\xef\xbb\xbfTop==1.0\r\ndeep==1.0\r\nmended == 3.0  # ours\r\n"


def test_a_compiled_file_keeps_its_ranges_and_gets_new_hashes(project, releases):
    project.write("requirements.in", "top\nmended<3\n")
    compiling = ["uv", "pip", "compile", "requirements.in", "-o", "requirements.txt", "--generate-hashes"]
    tool(project, *compiling, "-Ptop==1.0", "-Pdeep==1.0", "-Pmended==1.0")

    result = upgrade(project, "--write")

    assert culprits(result) == {"deep": "3.0", "mended": "2.0"}
    written = (project.folder / "requirements.txt").read_text()
    assert "top==2.0" in written and "deep==2.0" in written
    assert tool(project, *compiling).partition("deep==")[2] == written.partition("deep==")[2]


def test_of_two_that_fail_only_together_one_goes_on(project, index):
    index.series("one", "...")
    index.series("two", "...")
    project.write("repro.py", "import one, two\nassert one.VERSION < '3' or two.VERSION < '2'")
    project.write("requirements.txt", "one==1.0\ntwo==1.0\n")

    result = upgrade(project)

    (culprit,) = result.report["culprits"]
    assert (rows(result)["one"][1], rows(result)["two"][1]) in [("3.0", "1.0"), ("2.0", "3.0")]
    assert culprit["summary"].startswith("beside ")


def test_a_release_that_drops_or_brings_the_culprit_stays_back(project, index):
    index.series("used", ".")
    index.series("harmful", ".")
    for version, requires in (("1.0", ["used"]), ("2.0", ["used"]), ("3.0", ["used", "harmful"])):
        index.publish("top", version, requires=requires)
    project.write("repro.py", "import importlib.util\nassert not importlib.util.find_spec('harmful')")
    project.write("requirements.txt", "top==1.0\nused==1.0\n")

    result = upgrade(project)

    assert (culprits(result), rows(result)) == ({"top": "3.0"}, {"top": ("1.0", "2.0", "top")})


def test_nothing_is_written_if_it_fails_before_or_the_tool_fails(project, releases):
    project.write("pyproject.toml", MANIFEST.format(["top", "mended"]))
    tool(project, "uv", "lock")
    lock = (project.folder / "uv.lock").read_bytes()

    red = upgrade(project, "--write")
    project.write("pyproject.toml", MANIFEST.format(["top", "mended", "nowhere"]))
    refused = project.vbisect("upgrade", "--write", "repro.py")

    assert red.code == 3 and red.report["inconclusive"].startswith("it does not pass before any upgrade")
    assert refused.code == 3 and "`uv lock --upgrade` failed" in refused.stderr
    assert (project.folder / "uv.lock").read_bytes() == lock


POETRY = """
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = ">=3.11"
top = "{0}"
deep = "{0}"
mended = "{0}"
[[tool.poetry.source]]
name = "own"
url = "{1}"
"""
PDM = MANIFEST.format(["top{0}", "deep{0}", "mended{0}"]) + "[[tool.pdm.source]]\nname = 'pypi'\nurl = '{1}'\n"


@pytest.mark.parametrize(
    ("name", "manifest", "following", "checking"),
    [("poetry", POETRY, ["lock"], ["check", "--lock"]), ("pdm", PDM, ["lock", "--update-reuse"], ["lock", "--check"])],
    ids=["poetry", "pdm"],
)
def test_other_locks_move_through_their_own_tools(project, index, releases, name, manifest, following, checking):
    if not shutil.which(name):
        missing(name)
    project.variables |= {"XDG_CACHE_HOME": str(project.root), "POETRY_VIRTUALENVS_CREATE": "false"}
    project.variables |= {"PDM_CHECK_UPDATE": "false", "PDM_USE_VENV": "false", "POETRY_KEYRING_ENABLED": "false"}
    for bound in ("<2", ">=1"):
        project.write("pyproject.toml", manifest.format(bound, index.url))
        tool(project, name, *following)

    without_tool = upgrade(project, "--write", env={"PATH": "/usr/bin:/bin"})
    result = upgrade(project, "--write")

    assert without_tool.code == 3 and " mended top`" in without_tool.report["inconclusive"]
    assert (result.code, rows(result)["deep"], rows(result)["top"]) == (0, ("1.0", "2.0", "deep"), ("1.0", "2.0", None))
    lock = (project.folder / f"{name}.lock").read_text()
    hashes = {file["filename"][:8]: file["hashes"]["sha256"] for file in index.projects["deep"]}
    assert [release for release, digest in hashes.items() if digest in lock] == ["deep-2.0"]
    tool(project, name, *checking)


def test_caps_go_narrow_or_stay(project, index):
    pictures = {"free": "...", "gap": ".A.", "later": "..A", "needed": ".AA", "ahead": "..", "hole": "..."}
    for name, picture in pictures.items():
        index.series(name, picture)
    project.write("repro.py", f"import {', '.join(pictures)}")
    ranges = ["free~=1.0", "gap<2", "later>=1,<2", "needed<2", "ahead<9", "hole!=2.0"]
    manifest = project.write("pyproject.toml", MANIFEST.format(ranges))

    result = upgrade(project, "--caps", "--write")
    gate = upgrade(project, "--caps", "--check")

    verdicts = [cap["verdict"] for cap in result.report["caps"]]
    assert verdicts == ["needless", "can be narrowed", "can be narrowed", "needed", "unreached", "needless"]
    assert "['free>=1.0', 'gap!=2.0', 'later>=1,<3.0', 'needed<2', 'ahead<9', 'hole']" in manifest.read_text()
    assert (culprits(result), gate.code) == ({"gap": "2.0", "later": "3.0", "needed": "2.0"}, 0)


def test_pre_releases_and_nightly_wheels_are_tried_and_never_written(project, index):
    index.series("lib", "..")
    index.series("fine", ".")
    index.publish("fine", "2.0rc1")
    nightly = Index()
    nightly.publish("lib", "3.0.dev1", "raise ValueError('soon')")
    project.write("repro.py", "import lib, fine")
    pins = project.write("requirements.txt", "lib==1.0\nfine==1.0\n")

    result = upgrade(project, "--pre", "--write", "--index", nightly.url)
    nightly.close()

    assert culprits(result) == {"lib": "3.0.dev1"} and pins.read_text() == "lib==2.0\nfine==1.0\n"
    assert [row["newest"] for row in result.report["upgrades"]] == ["2.0rc1", "3.0.dev1"]


WARNS = "import warnings\ndef work():\n    warnings.warn('old {0}', UserWarning, 2)\n"
DEPRECATES = WARNS + "    warnings.warn('work() will go', DeprecationWarning, {1})\n"


@pytest.fixture
def deprecating(project, index):
    """Every release has an old warning. 2.0 warns about itself, and 3.0 about its caller."""
    for version, code, level in (("1.0", WARNS, 0), ("2.0", DEPRECATES, 1), ("3.0", DEPRECATES, 2)):
        index.publish("lib", version, code.format(version, level))
    project.write("app.py", "import lib\ndef test_main():\n    lib.work()\n")
    project.write("requirements.txt", "lib==1.0\n")


def test_a_new_warning_about_the_projects_own_code_is_a_failure(project, deprecating):
    project.write("repro.py", "import app\napp.test_main()")

    result = upgrade(project, "--compare", "warnings")

    (culprit,) = result.report["culprits"]
    assert (culprit["after"], culprit["signature"]) == ("3.0", "DeprecationWarning: work() will go (at app.py:3)")


@pytest.mark.pypi
def test_warnings_that_pytest_catches_count_too(real_project):
    for version, code in (("1.0", WARNS), ("2.0", DEPRECATES)):
        file, content = wheels.wheel("vbisect-toy", version, code.format(version, 2))
        real_project.write(f"../wheels/{file}", content)
    real_project.write("test_a.py", "import vbisect_toy\ndef test_a():\n    vbisect_toy.work()\n")
    flags = ["-P", "vbisect-toy", "-f", "../wheels", "-p", PYTHON, "--compare", "warnings", "--quick"]

    result = real_project.json("run", *flags, "--", "pytest", "--disable-warnings")

    assert (result.picture, result.signatures) == (".F", ["DeprecationWarning: work() will go"])
