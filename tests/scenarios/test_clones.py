"""Repositories as people have them."""

import pytest

from tests.support import wheels
from tests.support.project import PYTHON
from tests.support.repository import Repository


@pytest.fixture
def history(project):
    project.write("repro.py", "import lib")
    return Repository(project.root / "history")


def hunt(project, repository, good, bad, *flags):
    return project.json("commits", "--repo", repository, "--good", good, "--bad", bad, "-p", PYTHON, *flags, "repro.py")


def test_a_partial_clone_gives_the_right_commit_or_none(project, history):
    commits = [history.commit_lib(f"step {n}", f"assert {n} < 2") for n in range(5)]
    history.git("config", "uploadpack.allowFilter", "true")
    history.git("clone", "--filter=blob:none", history.path.as_uri(), "../thin")

    # It has the files of neither end.
    refused, found = (hunt(project, "../thin", commits[0], commits[3], *flags) for flags in (["--offline"], []))

    assert refused.code == 4 and "partial clone" in refused.stderr
    assert found.report["culprits"][0]["after"] == commits[2]


def test_the_tags_of_another_package_are_no_versions(project, history):
    (history.path / "lib").mkdir()
    for number, tag in enumerate(["lib-v1.0", "cli-v0.3", "lib-v2.0", "cli-v1.0"]):
        files = wheels.source_tree("lib", "9.0", f"assert {number} < 1")
        history.commit(tag, {f"lib/{name}": text for name, text in files.items()})
        history.git("tag", tag)

    result, refused = (hunt(project, "../history", "1.0", bad, "--subdirectory", "lib") for bad in ("2.0", "0.3"))

    assert result.report["advice"] == [["lib<2.0"]] and refused.code == 2 and "cli-v0.3" in refused.stderr


def test_a_submodule_comes_from_the_local_copy(index, project, history):
    Repository(project.root / "upstream").commit("data", {"data.txt": "x"})
    history.commit_lib("start")
    history.git("-c", "protocol.file.allow=always", "submodule", "add", "../upstream", "vendor")
    history.git("submodule", "set-url", "vendor", f"{index.url}/gone.git")
    commits = [history.commit_lib(code, code, before_build="open('vendor/data.txt')") for code in ("1", "1 / 0")]

    assert hunt(project, "../history", *commits).report["culprits"][0]["after"] == commits[1]
    assert not any("gone" in path for path in index.requests)


def test_a_generated_module_that_git_ignores_is_built_too(index, project, history):
    index.series("lib", "A")
    history.commit_lib("start", before_build="open('_version.py')")
    history.commit("ignore", {".gitignore": "_version.py\n", "_version.py": ""})

    result = project.json("verify", "--fix", "../history", "-p", PYTHON, "repro.py")

    assert result.report["verification"]["verdict"] == "fixed"


def test_a_lock_keeps_the_subdirectory_of_a_repository(project, history):
    (history.path / "libs").mkdir()
    for side, code in (("good", ""), ("bad", "1 / 0")):
        commit = history.commit(
            side, {f"libs/{name}": text for name, text in wheels.source_tree("lib", "9.0", code).items()}
        )
        source = f"{history.path.as_uri()}?subdirectory=libs&rev=main#{commit}"
        project.write(f"{side}.lock", f'[[package]]\nname = "lib"\nversion = "9.0"\nsource = {{ git = "{source}" }}')

    result = project.json("blame", "--good", "good.lock", "--bad", "bad.lock", "repro.py")

    assert [each["name"] for each in result.report["culprits"]] == ["lib"]
