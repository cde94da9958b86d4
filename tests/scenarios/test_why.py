"""`--why`: from two releases to the code that changed."""

from tests.support.project import PYTHON, require_python
from tests.support.repository import Repository

BOX = """
def weight():
    return {other}

class Box:
    def colour(self):
        return {other}

    def size(self):
        # in centimetres
        return {size}
"""
GOOD = BOX.format(other=1, size=10)
BAD = BOX.format(other=2, size=100)
REPRO = "import lib\nassert lib.Box().size() == 10"


def why(project, repro, *flags, **settings):
    project.set_up(repro=repro, **settings)
    result = project.run("--why", *flags)
    (culprit,) = result.report["boundaries"][0]["culprits"]
    return [(each["path"], each["name"], each["kind"], each["tested"]) for each in culprit.get("changes", [])]


def publish(index, *releases):
    for number, release in enumerate(releases, 1):
        if isinstance(release, str):
            index.publish("lib", f"{number}.0", release, day=10 * number)
        else:
            index.publish("lib", f"{number}.0", files=release, day=10 * number)


def test_the_changed_method_is_named_in_every_format_and_no_mix_counts_as_a_run_of_the_release(index, project):
    publish(index, GOOD, BAD)
    project.set_up(repro=REPRO)

    table = project.vbisect("run", "matrix.toml", "repro.py", "--why", "-o", "a.md", "-o", "a.html").stdout

    assert table.partition("Why")[2].splitlines()[:4] == [
        "        lib.py:12  Box.size changed",
        "           - return 10",
        "           + return 100",
        "           tested: 2.0 passes with this put back as in 1.0",
    ]
    for page in ("a.md", "a.html"):
        shown, _, folded = (project.folder / page).read_text().partition("<details><summary>What changed in Box.size")
        assert "Box.size" in shown and "return 100" not in shown.rpartition("</style>")[2] and "return 100" in folded
    bad = project.run().report["cells"][1]
    assert bad["failures"] == bad["runs"] > 0


def test_a_fix_is_explained_too(index, project):
    publish(index, BAD, GOOD)

    assert why(project, REPRO) == [("lib.py", "Box.size", "changed", True)]
    assert "1.0 passes with this taken from 2.0" in project.vbisect("report", "--last").stdout


def test_changed_output_is_traced_to_a_data_file(index, project):
    reader = "import pathlib\nUNIT = pathlib.Path(__file__).with_name('unit.txt').read_text()\nOTHER = "
    publish(index, *({"lib/__init__.py": reader + repr(unit), "lib/unit.txt": unit} for unit in ("cm", "mm")))

    assert why(project, "import lib; print(lib.UNIT)", "--compare", "output") == [("lib/unit.txt", "", "changed", True)]


def test_a_module_that_moved(index, project):
    publish(index, {"lib/__init__.py": "A = 1", "lib/old.py": GOOD}, {"lib/__init__.py": "A = 2", "lib/new.py": GOOD})

    assert why(project, "import lib.old") == [("lib/old.py", "", "removed", True)]


def test_where_no_mix_passes_the_name_in_the_error_is_marked_untested(index, project):
    publish(index, "def quote(): pass", "")
    repro = "from lib import quote\nimport importlib.metadata as m\nassert m.version('lib') == '1.0'"

    assert why(project, repro) == [("lib.py", "quote", "removed", False)]
    assert "it may not be the cause" in project.vbisect("report", "--last").words


def test_python_2_code_is_taken_file_by_file(index, project, tmp_path):
    require_python("2.7", tmp_path)
    publish(index, *({"lib/__init__.py": f"print {n}", "lib/box.py": code} for n, code in enumerate((GOOD, BAD))))

    changes = why(project, "from lib import box\nassert box.Box().size() == 10", python="'2.7'")

    assert changes == [("lib/box.py", "", "changed", True)]


def test_blame_ends_with_the_culprit_what_broke_why_and_the_pin(index, project):
    project.asks_why = True
    index.publish("lib", "1.0", "def load(text, strict=False): pass", day=10)
    notes = "\n## 2.0\n\n- Faster.\n- `strict` is gone.\n\n## 1.0\n\n- First."
    index.publish("lib", "2.0", "def load(text): pass", day=20, headers=[notes])
    test = "import lib, unittest\nclass Tests(unittest.TestCase):\n    def test_load(self): lib.load('', strict=True)"
    project.write("test_a.py", test)
    project.write("good.txt", "lib==1.0")
    project.write("bad.txt", "lib==2.0")

    sides = ["--good", "good.txt", "--bad", "bad.txt"]
    result = project.vbisect("blame", *sides, "-p", PYTHON, "--", "python", "-m", "unittest")

    answer = result.stdout.rpartition("\n\n")[2]
    labels = [line.split()[0] for line in answer.splitlines() if not line.startswith(" ")]
    assert labels == ["Culprit", "Why", "Changelog", "Pin"]
    assert "load lost the parameter strict" in answer and "`strict` is gone." in answer and "Faster" not in answer
    assert result.stdout.count("test_load") == 1 and result.stdout.count("TypeError") == 1


def test_commits_goes_first_to_those_that_touch_the_changed_lines(project, tmp_path):
    history = Repository(tmp_path / "repository")
    builds = tmp_path / "builds"
    count = f"open({str(builds)!r}, 'a').write('x')"
    codes = [BOX.format(other=step, size=10 + 90 * (step >= 11)) for step in range(40)]
    hashes = [history.commit_lib(f"step {step}", code, before_build=count) for step, code in enumerate(codes)]
    project.write("repro.py", REPRO)

    words = ["--repo", history.path, "--good", hashes[0], "--bad", hashes[-1], "-p", PYTHON, "-j1", "repro.py"]
    result = project.json("commits", *words)

    assert [each["after"] for each in result.report["culprits"]] == [hashes[11]]
    assert len(builds.read_text()) <= 4
