import pytest

from tests.support.project import PYTHON, require_python


@pytest.fixture
def pin(project):
    return lambda *flags: project.json("pin", "matrix.toml", "repro.py", *flags)


def test_alternatives_are_tested_and_moving_forward_comes_first(index, project, pin):
    index.series("lib", "..A..")
    project.set_up()

    report = pin().report

    assert report["advice"] == [["lib!=3.0"], ["lib>=4.0"], ["lib<3.0"]]
    assert report["advice_tested"]
    assert {t["versions"]["lib"] for t in report["trials"] if t["requirements"] == ["lib>=4.0"]} == {"4.0", "5.0"}
    assert "advice_tested" not in project.run().report


def test_a_break_beyond_the_matrix_is_capped_at_its_first_release(index, project, pin):
    index.series("lib", "A....BBB")
    project.set_up("lib = '<=3'")

    assert pin().report["advice"] == [["lib>=2.0,<6.0"]]


def test_a_cap_gets_a_floor_if_older_releases_fail(index, project, pin):
    index.series("lib", "B..AA")
    project.set_up("lib = '>=2'")

    assert pin().report["advice"] == [["lib>=2.0,<4.0"]]


def test_another_package_that_breaks_an_allowed_version_today_is_added(index, project, pin):
    index.series("dep", "......")
    index.publish("lib", "1.0", "1 / 0", day=10)
    index.publish("lib", "2.0", "import dep; assert dep.VERSION < '5'", requires=["dep"], day=20)
    index.publish("lib", "3.0", requires=["dep"], day=30)
    project.set_up()

    assert pin().report["advice"] == [["lib>=3.0"], ["lib>=2.0", "dep<5.0"]]


def test_only_some_pythons_get_the_pin(index, project, pin, tmp_path):
    require_python("3.9", tmp_path)
    index.publish("lib", "1.0", "import sys; assert sys.version_info < (3, 10)")
    index.publish("lib", "2.0")
    project.set_up(python=f"['3.9', '{PYTHON}']")

    assert pin().report["advice"][0] == ['lib>=2.0; python_version >= "3.10"']


def test_check_then_write_then_nothing_more_to_do(index, project, pin):
    index.series("lib", "..AA")
    index.publish("app", "1.0")
    project.set_up()
    file = project.write("requirements.txt", "app\nlib>=1  # ours\n")

    assert pin("--file", file, "--check").code == 1
    assert "+lib>=1,<3.0" in pin("--file", file).report["file"]["diff"]
    assert file.read_text() == "app\nlib>=1  # ours\n"
    assert pin("--file", file, "--write").code == 0
    written = file.read_text()
    assert written == "app\nlib>=1,<3.0  # ours  # vbisect: avoids ValueError: the bug\n"
    assert (pin("--file", file, "--write").code, file.read_text()) == (0, written)
    assert pin("--file", file, "--check").code == 0


def test_the_rest_of_the_file_rules_alternatives_out(index, project, pin):
    index.series("lib", ".A.")
    index.publish("app", "1.0", requires=["lib<3"])
    project.set_up()
    project.write("requirements.txt", "app\n")

    assert pin("--file", "requirements.txt").report["advice"] == [["lib!=2.0"], ["lib<2.0"]]
    project.write("requirements.txt", "lib==2.0\n")
    stuck = pin("--file", "requirements.txt", "--write")
    assert stuck.code == 3 and "loosen" in stuck.report["inconclusive"]


def test_check_fails_on_a_new_release_and_notices_a_cap_that_can_go(index, project, pin):
    index.series("lib", "..A.")
    project.set_up("lib = '<=3'")
    file = project.write("requirements.txt", "lib<3\n")

    result = pin("--file", file, "--check")

    assert result.code == 0
    assert result.report["file"]["outdated"] == ["lib<3 is no longer needed for this repro: lib 4.0 passes"]
    index.publish("lib", "5.0", "1 / 0")
    file.write_text("lib!=3.0\n")
    assert pin("--file", file, "--check", "--refresh").report["file"]["failing"] == {"lib": "5.0"}


def test_when_nothing_passes_there_is_no_pin_and_the_check_fails(index, project, pin):
    index.series("lib", "AA")
    project.set_up()
    file = project.write("requirements.txt", "lib<9\n")

    assert (pin("--file", file, "--write").code, pin("--file", file, "--check").code) == (3, 1)
    assert file.read_text() == "lib<9\n"


HEAD = "[project]\nname = 'mine'\nversion = '1'\n"


@pytest.mark.parametrize(
    ("name", "before", "expected"),
    [
        (
            "pyproject.toml",
            HEAD + "dependencies = ['app']\n[dependency-groups]\ndev = ['lib']",
            ["'app', \"lib<3.0\"", "['lib<3.0']"],
        ),
        (
            "pyproject.toml",
            HEAD + "dependencies = []\n[dependency-groups]\ndev = ['app']",
            ["dependencies = []", "'app', \"lib<3.0\""],
        ),
        (
            "pyproject.toml",
            HEAD + "[project.optional-dependencies]\na = ['lib']\nb = ['mine[a]']",
            ["['lib<3.0']", "b = ['mine[a]']"],
        ),
        ("requirements.txt", "app\nlib; os_name == 'nt'\n", ["lib<3.0; os_name", "\nlib<3.0  #"]),
        ("requirements.txt", "app\nlib<3; os_name == 'posix'\n", ["\nlib<3.0  #"]),
        ("requirements.txt", "app \\", ["app \\\n\nlib<3.0"]),
    ],
)
def test_a_pin_lands_wherever_an_install_would_get_the_release(index, project, pin, name, before, expected):
    index.series("lib", "..A")
    index.publish("app", "1.0", requires=["lib"])
    project.set_up()
    file = project.write(name, before)

    assert [pin("--file", name, flag).code for flag in ("--check", "--write", "--check")] == [1, 0, 0]
    assert [text for text in expected if text not in file.read_text()] == []


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        (
            "pyproject.toml",
            HEAD + "dependencies = ['lib']\n[tool.uv]\noverride-dependencies = ['lib']",
            "override-dependencies",
        ),
        (
            "pyproject.toml",
            HEAD + "dynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies.file = 'r.in'",
            "r.in",
        ),
        ("requirements.txt", "lib\nlib>=3; os_name == 'nt'\n", "on Windows"),
    ],
)
def test_an_edit_that_would_not_hold_is_refused(index, project, pin, name, content, place):
    index.series("lib", "..A")
    project.set_up()
    file = project.write(name, content)

    result = pin("--file", name, "--write")

    assert result.code in (2, 3) and place in result.stdout + result.stderr and file.read_text() == content


def test_a_floor_and_a_cap_each_give_their_reason(index, project, pin):
    index.series("lib", "B..AA")
    project.set_up("lib = '>=2'")
    file = project.write("requirements.txt", "lib\n")

    pin("--file", file, "--write")

    assert (
        file.read_text() == "lib>=2.0,<4.0  # vbisect: avoids ImportError: something unrelated; ValueError: the bug\n"
    )


def test_a_skip_hides_no_failure_from_the_check(index, project, pin):
    index.series("lib", "sA..")
    project.set_up("lib = '>=3'")

    assert pin("--file", project.write("requirements.txt", "lib>=1\n"), "--check").code == 1
