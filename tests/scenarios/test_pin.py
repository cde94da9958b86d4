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
