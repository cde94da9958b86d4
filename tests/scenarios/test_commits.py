import shutil

import pytest

from tests.support.project import PYTHON, missing
from tests.support.repository import Repository

BUG = "raise ValueError('the bug')"


@pytest.fixture
def history(tmp_path):
    return Repository(tmp_path / "repository")


@pytest.fixture
def commits(project, history):
    project.write("repro.py", "import lib")

    def commits(good, bad, *words, repo=history.path):
        return project.json(
            "commits", "--repo", repo, "--good", good, "--bad", bad, "-p", PYTHON, *(words or ["repro.py"])
        )

    return commits


def found(result):
    return [(each["change"], each["after"]) for each in result.report["culprits"]]


def test_versions_find_their_tags_and_each_commit_is_built_once(index, history, commits, tmp_path):
    index.series("dep", "..")
    builds = tmp_path / "builds"
    options = {"before_build": f"open({str(builds)!r}, 'a').write('x')", "requires": ["dep"]}
    hashes = [history.commit_lib(f"step {n}", BUG * (n >= 5), **options) for n in range(8)]
    history.git("tag", "lib-v1.0.0", hashes[0])
    history.git("tag", "v1.1", hashes[-1])
    (history.path / "lib.py").write_text("work in progress")

    result = commits("1.0", "1.1.0")

    (culprit,) = result.report["culprits"]
    assert (culprit["name"], culprit["before"], culprit["after"], culprit["summary"]) == (
        "lib",
        hashes[4],
        hashes[5],
        "step 5",
    )
    assert result.report["advice"] == [["lib<1.1"]]
    assert {cell["detail"]["packages"]["dep"] for cell in result.report["cells"] if cell["observed"]} == {"2.0"}
    assert len(builds.read_text()) == sum(cell["observed"] for cell in result.report["cells"]) < 8
    assert commits("1.0", "1.1.0").runs == 4  # the two ends, and the sides of the boundary
    assert found(commits("1.0", "1.1", repo=history.path.as_uri())) == [("breaks", hashes[5])]
    assert (history.git("status", "--porcelain"), history.git("rev-parse", "HEAD")) == ("M lib.py", hashes[-1])


def test_commits_that_do_not_build_are_stepped_around(history, commits):
    marks = ".??.?AA"
    hashes = [history.commit_lib(mark, BUG * (mark == "A"), before_build="1 / 0" * (mark == "?")) for mark in marks]

    (culprit,) = commits(hashes[0], "main").report["culprits"]

    assert (culprit["before"], culprit["candidates"], culprit["after"]) == (hashes[3], [hashes[4]], hashes[5])


def test_a_merge_is_followed_into_its_branch(history, commits):
    start = history.commit_lib("start")
    history.git("switch", "--create", "feature")
    side = [history.commit_lib(f"side {n}", BUG * (n >= 1)) for n in range(3)]
    history.git("switch", "main")
    history.commit("meanwhile", {"notes": ""})
    history.git("merge", "--no-ff", "--no-edit", "feature")

    assert found(commits(start, "main")) == [("breaks", side[1])]


@pytest.mark.lengthy
def test_a_fix_and_a_good_release_on_a_branch_of_its_own(history, commits):
    hashes = [history.commit_lib(f"step {n}", BUG * (n in (2, 3))) for n in range(6)]
    history.git("switch", "--create", "stable", hashes[0])
    history.commit("backport", {"notes": ""})

    assert found(commits("main", hashes[2])) == [("recovers", hashes[4])]
    assert found(commits("stable", hashes[3])) == [("breaks", hashes[2])]
    assert "the bad side passes" in commits(hashes[0], "main").report["inconclusive"]
    assert "the good side fails" in commits(hashes[2], hashes[3]).report["inconclusive"]
    assert commits("7.7", "main").code == 2


def test_a_native_program_whose_sigabrt_becomes_a_sigfpe(project, history, commits):
    if not shutil.which("cc"):
        missing("a C compiler")
    bodies = ["", "", "raise(SIGABRT);", "raise(SIGABRT);", "raise(SIGFPE);", "raise(SIGFPE);"]
    hashes = [
        history.commit("step", {"main.c": f"#include <signal.h>\nint main() {{ {body} return 0; }}"}) for body in bodies
    ]
    project.write("program", b"\x7fELF a stale build of the user's").chmod(0o755)
    words = ("--build-command", "cc main.c -o program", "--", "./program")

    result = commits(hashes[0], "main", *words)

    assert found(result) == [("breaks", hashes[2]), ("changes", hashes[4])]
    assert [each["signature"] for each in result.report["culprits"]] == ["SIGABRT", "SIGFPE"]
    assert found(commits(hashes[2], "main", *words)) == [("changes", hashes[4])]
