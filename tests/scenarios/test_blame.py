import shlex
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.index import date_of
from tests.support.project import PYTHON
from tests.support.repository import Repository
from tests.support.wheels import source_tree


def culprits(result):
    return sorted((each["name"], each["before"], each["after"]) for each in result.report["culprits"])


@pytest.fixture
def blame(project):
    def blame(good, bad, repro="import lib", *flags):
        for name, pins in [("good.txt", good), ("bad.txt", bad)]:
            project.write(name, "\n".join(pins.split()))
        project.write("repro.py", repro)
        return project.json("blame", "--good", "good.txt", "--bad", "bad.txt", "-p", PYTHON, "repro.py", *flags)

    return blame


@pytest.mark.lengthy
def test_one_culprit_among_a_hundred(index, project, blame):
    names = [f"p{number}" for number in range(99)]
    for name in names:
        index.series(name, "..")
    index.series("lib", "...AAA..")
    log = project.shared("sets")
    repro = f"""
        import importlib.metadata as m
        print(sorted(d.name + d.version for d in m.distributions()), file=open({str(log)!r}, "a"), flush=True)
        import lib
    """

    result = blame(
        " ".join(f"{n}==1.0" for n in [*names, "lib"]), " ".join(f"{n}==2.0" for n in names) + " lib==6.0", repro
    )

    (culprit,) = result.report["culprits"]
    assert culprit == {
        "name": "lib",
        "before": "3.0",
        "after": "4.0",
        "released": date_of(40),
        "recovers": "7.0",
        "attributed": True,
    }
    assert len({line for line in log.read_text().splitlines() if "'lib1.0'" in line or "'lib6.0'" in line}) <= 12
    assert ["lib>=7.0"] in result.report["advice"]


def test_two_upgrades_that_are_needed_together(index, blame):
    for name in ("one", "two", "other"):
        index.series(name, "....")

    result = blame(
        "one==1 two==1 other==1",
        "one==4 two==4 other==4",
        "import one, two; assert one.VERSION < '2' or two.VERSION < '3'",
    )

    assert culprits(result) == [("one", "1.0", "2.0"), ("two", "2.0", "3.0")]


def test_two_causes_that_hide_each_other(index, blame):
    index.series("one", ".A")
    index.series("two", ".B")

    result = blame("one==1 two==1", "one==2 two==2", "import one, two")

    assert culprits(result) == [("one", "1.0", "2.0"), ("two", "1.0", "2.0")]
    assert result.report["advice"] == [["one<2.0", "two<2.0"]]


def test_added_and_removed_packages(index, blame):
    index.series("lib", "..")
    index.series("plugin", ".")

    added = blame("lib==1", "lib==2 plugin==1", "import importlib.util as u; assert not u.find_spec('plugin')")
    removed = blame("lib==1 plugin==1", "lib==2", "import plugin")

    assert culprits(added) == [("plugin", None, "1.0")]
    assert (culprits(removed), removed.report["advice"]) == ([("plugin", "1.0", None)], [["plugin"]])


def test_packages_in_step_are_never_mixed(index, blame):
    index.series("core", "....")
    index.series("lib", "..")
    for number in range(1, 5):
        index.publish(
            "model",
            f"{number}.0",
            "import core; assert core.VERSION == VERSION, 'mixed'",
            requires=[f"core=={number}.0"],
        )
    good, bad = "model==1 core==1 lib==1", "model==4 core==4 lib==2"

    assert culprits(blame(good, bad, "import model, lib; assert lib.VERSION < '2'")) == [("lib", "1.0", "2.0")]
    result = blame(good, bad, "import model; assert model.VERSION < '3'")
    assert culprits(result) == [("model", "2.0", "3.0")]
    assert result.report["culprits"][0]["summary"] == "which brings core 3.0"


def test_a_downgrade(index, blame):
    index.series("lib", "AA..")

    assert culprits(blame("lib==4", "lib==1")) == [("lib", "3.0", "2.0")]


def test_ends_that_do_not_behave_are_named(index, blame):
    index.series("lib", "..AA")

    for good, bad, words in [
        ("3", "4", "the good side fails too"),
        ("1", "2", "the bad side passes"),
        ("3", "1", "swap them"),
    ]:
        result = blame(f"lib=={good}", f"lib=={bad}")
        assert result.code == 3 and words in result.report["inconclusive"]
    assert blame("lib==1", "lib==1").code == 3
    assert "no lib 9" in blame("lib==1", "lib==9").stderr


@pytest.mark.lengthy
def test_a_flaky_bug_resume_and_every_format(index, project, blame):
    index.series("lib", "....")
    index.series("other", "..")
    repro = f"""
        import lib, other
        count = open({str(project.shared("count"))!r} + lib.VERSION + other.VERSION, "a")
        count.write("x")
        assert lib.VERSION < "3" or count.tell() % 2
    """
    arguments = ("lib==1 other==1", "lib==4 other==2", repro)
    assert blame(*arguments, "--max-runs", "25").code == 3

    result = blame(*arguments, "-o", "a.md", "-o", "a.html", "-o", "a.txt")

    assert culprits(result) == [("lib", "2.0", "3.0")] and result.report["stats"]["reused"] == 25
    again = blame(*arguments, "-o", "a.txt")  # only its name shows that a table is a report
    assert culprits(again) == culprits(result) and 0 < again.runs < again.report["stats"]["reused"]
    assert all("Culprit" in (project.folder / name).read_text() for name in ("a.md", "a.html", "a.txt"))


def test_the_users_own_project_and_dependencies_that_neither_side_lists(index, project, blame):
    index.series("lib", ".A", requires=["dep"])
    index.series("dep", ".")
    Repository(project.folder / "mine").commit("mine", source_tree("mine", "1.0", "import lib, dep"))

    assert culprits(blame("lib==1", "lib==2", "import mine", "--editable", "mine")) == [("lib", "1.0", "2.0")]


@pytest.mark.parametrize("form", ["hashes", "uv.lock", "pylock.toml", "poetry.lock", "environment", "git"])
@pytest.mark.lengthy
def test_each_form_of_input(index, project, form):
    index.series("lib", "..AA")
    project.write("repro.py", "import lib")
    history = Repository(project.folder)

    def uv(*arguments, cwd=project.folder):
        variables = project.variables | {"UV_CACHE_DIR": str(project.root / "uv"), "UV_PYTHON": sys.executable}
        subprocess.run([find_uv_bin(), "-q", *arguments], cwd=cwd, env=variables, check=True, capture_output=True)

    def side(version):
        folder = project.write(f"{version}/in.txt", f"lib=={version}").parent
        if form == "environment":
            uv("venv", folder / "venv")
            uv("pip", "install", "--python", folder / "venv", f"lib=={version}")
            return folder / "venv"
        if form == "git":
            project.write("pins.txt", f"lib=={version}\r\n".encode("utf-16"))
            return history.commit(version) + ":pins.txt"
        if form == "poetry.lock":
            return project.write(f"{version}/{form}", f'[[package]]\nname = "lib"\nversion = "{version}"\n[metadata]\n')
        if form == "uv.lock":
            project.write(
                f"{version}/pyproject.toml", f'[project]\nname = "p"\nversion = "1"\ndependencies = ["lib=={version}"]'
            )
            uv("lock", cwd=folder)
        else:
            uv("pip", "compile", "in.txt", "--generate-hashes", "-o", form, cwd=folder)
        return folder / form

    result = project.json("blame", "--good", side("1.0"), "--bad", side("4.0"), "repro.py")

    assert culprits(result) == [("lib", "2.0", "3.0")]


@pytest.mark.parametrize(
    ("name", "content"), [("requirements.txt", "app==1.0"), ("pyproject.toml", '[project]\ndependencies = ["app"]')]
)
@pytest.mark.lengthy
def test_dates(index, project, name, content):
    index.series("lib", "...AAA", headers=["Project-URL: Source, https://github.com/example/lib"])
    index.series("other", "......")
    index.publish("app", "1.0", "import lib", requires=["lib", "other"])
    project.write(name, content)
    project.write("repro.py", "import app")

    result = project.json("blame", "-r", name, "--good", date_of(15), "-p", PYTHON, "repro.py")

    assert culprits(result) == [("lib", "3.0", "4.0")]
    assert result.report["culprits"][0]["released"] == date_of(40)
    (command,) = result.report["next_steps"]
    assert shlex.split(command)[:8] == [
        "vbisect",
        "commits",
        "--repo",
        "https://github.com/example/lib",
        "--good",
        "3.0",
        "--bad",
        "4.0",
    ]
    assert project.json("blame", "-r", name, "--good", date_of(15), "--bad", date_of(35), "repro.py").code == 3
