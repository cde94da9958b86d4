import os

import pytest

from tests.support.project import finish, wait_until
from vbisect.system.cache import Cache


@pytest.fixture
def heavy(index, project):
    """Three releases of 2 MB each."""
    for number in (1, 2, 3):
        index.publish("lib", f"{number}.0", f"# {os.urandom(1 << 20).hex()}")
    project.set_up()


def info(project):
    return {line[:14].strip(): line[14:] for line in project.vbisect("cache", "info").stdout.splitlines()}


def built(project, version):
    return project.json("show", "matrix.toml", "repro.py", f"lib=={version}", "--rerun").report["stats"].get("built", 0)


def test_the_least_recently_used_goes_first_and_results_stay(project, heavy):
    project.run()
    built(project, "1.0")
    assert (info(project)["packages"], project.vbisect("cache", "dir").stdout.strip()) == ("3", str(project.cache))

    project.vbisect("cache", "prune", "--wait", "--cache-size", "3M")

    assert info(project)["packages"] == "1" and int(info(project)["size"].split()[0]) <= 3
    assert (built(project, "1.0"), built(project, "2.0")) == (0, 1)
    assert project.run().report["stats"]["reused"] >= 3


def test_the_cap_holds_after_a_run(project, heavy):
    assert project.run(env={"VBISECT_CACHE_SIZE": "3M"}).picture == "..."
    wait_until(lambda: info(project)["packages"] == "1")


def test_nobody_waits_for_the_trimming(project, heavy):
    project.run()

    with Cache(project.cache).lock("prune"):  # which holds the trimming up
        result = project.vbisect("cache", "prune", "--cache-size", "3M")
        assert (result.code, info(project)["packages"]) == (0, "3")
        assert "in the background" in result.stdout

    wait_until(lambda: info(project)["packages"] == "1")


def test_what_earlier_releases_and_killed_searches_left_is_pruned(project, heavy):
    project.run()
    environments = Cache(project.cache).environments
    standing = sorted(environments.iterdir())
    (environments / "0123abcd/lib").mkdir(parents=True)
    (environments / "0123abcd.ready").touch()

    project.vbisect("cache", "prune", "--wait")

    assert (sorted(environments.iterdir()), info(project)["packages"]) == (standing, "3")


def test_an_environment_in_use_is_never_removed(project, heavy):
    started, go = project.shared("started"), project.shared("go")
    project.set_up("lib = '1'", repro=f"""
        import os, time
        open({str(started)!r}, "w")
        while not os.path.exists({str(go)!r}):
            time.sleep(0.02)
        import lib
    """)  # fmt: skip
    process = project.start("run", "matrix.toml", "repro.py", "--format", "json")
    wait_until(started.exists)

    assert project.vbisect("cache", "prune", "--wait", "--cache-size", "0").code == 0
    assert project.vbisect("cache", "clean").code == 4
    go.touch()

    result = finish(process)
    assert (result.picture, result.runs) == (".", 1)


def test_clean_removes_only_what_vbisect_made(index, project):
    index.series("lib", ".")
    project.set_up()
    project.write("environments/precious.txt", "")
    before = sorted(project.folder.rglob("*"))
    project.run("--cache-dir", ".")

    assert project.vbisect("cache", "clean", "--wait", "--cache-dir", ".").code == 0

    assert sorted(project.folder.rglob("*")) == before
