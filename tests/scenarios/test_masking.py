"""Secrets and the clock change what is shown, and never the answer."""

import shutil

import pytest

from tests.support import wheels
from tests.support.project import PYTHON, Project, missing

POSTGRES = {"POSTGRES_PASSWORD": "postgres"}
TOKEN = "madeupHEAD.madeupBODY.madeupSIGNATURE"


def test_match_sees_the_real_text_of_fresh_and_stored_runs(index, project):
    index.series("postgres", "..A")
    project.set_up("postgres = '*'", repro="print('dialect postgresql'); import postgres")
    project.run(env=POSTGRES)

    result = project.run("--match", "dialect postgresql", env=POSTGRES)

    assert (result.turns, result.report["advice"]) == ([("breaks", "2.0", "3.0")], [["postgres<3.0"]])
    assert "unmatched" not in result.report and "dialect ****ql" in result.report["cells"][2]["detail"]["output"]


def test_a_masked_run_is_reused_only_while_its_output_is_not_judged(index, project):
    index.series("lib", ".A")
    project.set_up(repro="print('dialect postgresql')\nimport lib")
    project.run(env=POSTGRES)

    assert project.run(env=POSTGRES).runs == 2
    assert "unmatched" not in project.run("--match", "dialect postgresql", env=POSTGRES).report


def test_a_stored_failure_and_a_fresh_one_are_the_same(index, project):
    index.series("lib", "...")
    project.set_up(repro="import lib; assert lib.VERSION < '2', 'no dialect postgresql'")
    project.run("-P", "lib<3", env=POSTGRES)

    assert project.run(env=POSTGRES).turns == [("breaks", "1.0", "2.0")]


def test_outputs_that_differ_only_in_a_login_differ(index, project):
    index.series("lib", "..")
    project.set_up(repro="import lib; print(f'https://me:pw{lib.VERSION[0]}@host')")
    project.run()

    result = project.run("--compare", "output")

    assert result.picture == ".F" and "me:pw" not in result.report["cells"][1]["value"]


@pytest.mark.pypi
@pytest.mark.lengthy
def test_a_test_with_a_login_in_its_id_is_traced(tmp_path):
    project = Project(tmp_path)
    for number in (1, 2, 3):
        name, content = wheels.wheel("vbisect-toy", f"{number}.0", files={"toy.py": f"N = {number}"})
        project.write(f"../wheels/{name}", content)
    project.write("good.txt", "vbisect-toy==1")
    project.write("bad.txt", "vbisect-toy==3")
    project.write("test_a.py", """
        import pytest, toy
        @pytest.mark.parametrize("url", ["http://a:red@host", "http://a:new@host"])
        def test_url(url): assert "new" in url and toy.N < 2
    """)  # fmt: skip
    sides = ("--good", "good.txt", "--bad", "bad.txt", "-f", "../wheels", "-p", PYTHON, "--", "pytest")

    for _ in range(2):
        (culprit,) = project.json("blame", *sides).report["culprits"]

        assert (culprit["after"], culprit["tests"]) == ("2.0", ["test_a.py::test_url[http://****@host]"])


def test_nothing_that_is_shown_or_written_has_a_secret(index, project):
    index.series("lib", "..")
    project.set_up(repro="""
        import lib, os
        token, url = os.environ["API_TOKEN"], os.environ["DATABASE_URL"]
        assert lib.VERSION < "2", f"{token}, {'x' * 35} {token} {url} {url[13:27]}"
    """)  # fmt: skip
    file = project.write("requirements.txt", "lib\n")
    variables = {"API_TOKEN": TOKEN, "DATABASE_URL": "mysql://user:madeupPASSWORD@db/shop"}

    result = project.json("pin", "matrix.toml", "repro.py", "--file", file, "--write", "-v", env=variables)

    assert file.read_text().startswith("lib<2.0") and "****" in file.read_text() and "****" in result.stderr
    assert "madeup" not in result.stdout + result.stderr + file.read_text()
    assert not [path for path in project.cache.rglob("*") if path.is_file() and b"madeup" in path.read_bytes()]


def test_the_matrix_that_triage_writes_has_no_secret(index, project):
    if not shutil.which("bwrap"):
        missing("bubblewrap")
    index.publish("lib", "1.0", "def load(): pass", day=10)
    index.publish("lib", "2.0", "import os\ndef load(): raise ValueError('refused ' + os.environ['API_TOKEN'])", day=20)
    project.write("report.md", "lib==2.0\n\n```python\nimport lib\nlib.load()\n```\n\n```\nValueError: refused\n```\n")

    result = project.json("triage", "report.md", "-p", PYTHON, "--into", "out", "--env", f"API_TOKEN={TOKEN}")

    assert [culprit["after"] for culprit in result.report["culprits"]] == ["2.0"]
    assert "madeup" not in result.stdout + (project.folder / "out/matrix.toml").read_text()


def test_a_next_step_names_no_index_and_no_cache(index, project):
    index.series("lib", "..")
    project.set_up(repro="import lib; print(lib.VERSION == '1.0')")

    result = project.run("--default-index", index.url, f"-f{index.url}/lib", "--cache-dir", project.cache)

    assert result.report["next_steps"] == ["vbisect run matrix.toml repro.py --compare output"]
    assert result.report["invocation"] == "vbisect run matrix.toml repro.py"


def test_times_that_follow_the_clock_are_noise_and_fixed_ones_are_data(index, project):
    index.series("lib", "....")
    project.set_up(settings="compare = 'output'\nenv = {TZ = 'XYZ-05:07'}", repro="""
        import lib, time
        if lib.VERSION != "1.0":
            time.sleep(1)
        print("local", time.strftime("%H:%M:%S"), "expires", time.ctime(time.time() + 5000))
        for minute in range(60):
            print(f"2020-03-01 {12 + (lib.VERSION == '4.0')}:{minute:02}:00")
    """)  # fmt: skip

    result = project.run("--all")

    assert result.picture == "...F" and project.run().picture == "...F"
