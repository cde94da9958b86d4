"""Putting pins into a file, and each reason to refuse."""

import pytest
from msgspec.structs import replace
from packaging.markers import default_environment

from tests.support.fake_probe import PYTHON, World, environment
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.model.findings import FileReview
from vbisect.pins.allowed_versions import AllowedVersions, Scope
from vbisect.pins.edits import Refusal, reasons_for
from vbisect.pins.python_samples import on_version
from vbisect.pins.writing import apply_pins

MARKERS = on_version(dict(default_environment()), PYTHON.version)
SCOPE = Scope([replace(PYTHON, marker_values=tuple(MARKERS.items()))])
PROJECT = '[project]\nname = "app"\nversion = "1"\n'
CAP = {"lib<3": "avoids the bug"}
REVIEW = FileReview("the file", {"lib": "3"})


def saved(path, text):
    """Save a file whose packages have no dependencies, and return what it allows."""
    path.write_text(text)
    return AllowedVersions(PinFile.read(path, ["lib"], to_edit=True), SCOPE, lambda list_name: set())


def refusal(path, text, reasons=CAP):
    """Return why the pins are not written, having checked that the file is left alone."""
    result = apply_pins(saved(path, text), reasons, REVIEW, write=True)
    assert isinstance(result, Refusal)
    assert path.read_text() == text
    return result.message


@pytest.fixture
def requirements(tmp_path):
    return tmp_path / "requirements.txt"


@pytest.fixture
def pyproject(tmp_path):
    return tmp_path / "pyproject.toml"


def test_an_entry_is_narrowed_and_says_why(requirements):
    review = apply_pins(saved(requirements, "lib>=1\nother\n"), CAP, REVIEW, write=True)

    assert requirements.read_text() == "lib>=1,<3  # vbisect: avoids the bug\nother\n"
    assert review.written


def test_without_write_there_is_only_a_diff(requirements):
    review = apply_pins(saved(requirements, "other\n"), CAP, REVIEW, write=False)

    assert "+lib<3  # vbisect: avoids the bug" in review.diff.splitlines()
    assert (review.written, requirements.read_text()) == (False, "other\n")


def test_a_file_that_is_pinned_already_is_cleared(requirements):
    review = apply_pins(saved(requirements, "lib<2\n"), CAP, REVIEW, write=True, may_be_pinned_already=True)

    assert review == FileReview("the file", None)


def test_a_file_that_changed_meanwhile_is_not_overwritten(requirements):
    allowed_versions = saved(requirements, "lib\n")
    requirements.write_text("lib\nnew\n")

    with pytest.raises(InputError, match="changed during the search"):
        apply_pins(allowed_versions, CAP, REVIEW, write=True)

    assert requirements.read_text() == "lib\nnew\n"


def test_a_package_whose_version_is_decided_elsewhere_is_refused(pyproject):
    text = PROJECT + 'dependencies = ["lib"]\n[tool.uv]\noverride-dependencies = ["lib>=1"]\n'

    assert refusal(pyproject, text).endswith("lib<3 belongs in [tool.uv] override-dependencies")


def test_a_pin_that_contradicts_an_included_file_is_refused(requirements):
    requirements.with_name("base.txt").write_text("lib>=4\n")

    assert refusal(requirements, "-r base.txt\n").endswith("which nothing meets; loosen that line first")


def test_an_edit_that_could_not_be_read_back_is_refused(requirements):
    message = refusal(requirements, "lib\n", {"lib<3": "avoids error: this file is auto-generated --hash=1"})

    assert message.startswith("requirements.txt cannot be edited")


def test_an_edit_that_would_have_no_effect_is_refused(requirements, monkeypatch):
    monkeypatch.setattr(PinFile, "edited", lambda file, *arguments: file)

    assert refusal(requirements, "lib\n").startswith("an edit of requirements.txt would not hold lib; add lib<3 to")


def test_each_clause_quotes_the_nearest_failure_that_it_keeps_out():
    probe = World({}, lambda versions: f"error: in {versions['lib']}").probe
    failures = [probe.observe(environment(lib=label)) for label in ("1", "2", "7", "6")]

    assert reasons_for(["lib>=3,<6", "dep<2"], failures) == {
        "lib>=3,<6": "avoids exit 1: error: in 2; exit 1: error: in 6",
        "dep<2": "avoids releases that were not seen to work",
    }
