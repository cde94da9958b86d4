"""Made-up reports on made-up packages."""

import os
import textwrap
import tomllib

import pytest

from tests.support import wheels
from tests.support.index import SEGFAULT
from tests.support.project import PYTHON
from tests.support.repository import Repository

WORKS, BREAKS = "def load(text): return text", "def load(text): raise ValueError('cannot load an empty text')"
TOOL = "import sys\ndef main():\n    text = open(sys.argv[-1]).read()\n    {}"
REPORT = """
# load() refuses an empty text

### lib version

4.0

### Python version

{python}

### Example

```python
import lib

lib.load("")
```

```
ValueError: cannot load an empty text
```
"""

pytestmark = pytest.mark.usefixtures("bubblewrap")


def publish(index, codes, name="lib", **options):
    for number, code in enumerate(codes, 1):
        index.publish(name, f"{number}.0", code, day=10 * number, **options)


def triage(project, text, *flags, **options):
    project.write("report.md", textwrap.dedent(text).replace("{python}", PYTHON))
    return project.json("triage", "report.md", "-p", PYTHON, *flags, **options)


def blamed(result):
    assert result.code == 0, result.report.get("inconclusive")
    return [(each["name"], each["before"], each["after"]) for each in result.report["culprits"]]


def refusal(result):
    assert (result.code, result.report.get("culprits"), result.report["advice"]) == (3, None, [])
    return result.report["inconclusive"]


def test_it_widens_back_to_a_release_that_passes_and_runs_on_to_the_fix(index, project):
    publish(index, ["raise ImportError('too old')", WORKS, BREAKS, BREAKS, WORKS, WORKS])

    result = triage(project, REPORT)

    assert blamed(result) == [("lib", "2.0", "3.0")] and result.report["culprits"][0]["recovers"] == "5.0"
    assert result.report["advice_tested"] and ["lib>=5.0"] in result.report["advice"]
    assert result.report["triage"]["newest"]["outcome"] == "pass"
    again = project.json("run", "matrix.toml", "repro.py", cwd=project.folder / "triage-lib")
    assert again.turns == [("breaks", "2.0", "3.0"), ("recovers", "4.0", "5.0")]


def test_the_comment_leads_with_the_reported_failure_and_folds_the_others_away(index, project):
    publish(index, [WORKS, WORKS, BREAKS, BREAKS, "1 / 0", "raise OSError('no disk')", BREAKS])
    project.write("report.md", REPORT.format(python=PYTHON))

    comment = project.vbisect("triage", "report.md", "--all", "--format", "markdown", "--into", "somewhere").stdout

    shown = comment.partition("<details>")[0]
    assert shown.index("Broken by lib 3.0") < shown.index("cannot load an empty text") < shown.index("`lib<3.0`")
    assert "lib 7.0 still has the bug" in shown and "not what is reported" not in shown
    assert "not what is reported: `ZeroDivisionError: division by zero`; and 1 other failure" in comment
    assert 'lib.load("")' in comment and "[packages]" in comment and "somewhere" not in comment


def test_a_bug_that_was_always_there_is_answered_by_its_fix(index, project):
    publish(index, [BREAKS] * 5 + [WORKS])

    result = triage(project, REPORT)

    assert blamed(result) == [("lib", "5.0", "6.0")] and result.report["culprits"][0]["change"] == "recovers"


@pytest.mark.parametrize(
    ("codes", "reason"),
    [
        ([WORKS] * 4, "does not show what the report describes"),
        ([WORKS] * 3 + ["def load(text): raise ValueError('out of paper')"], "not in a way that the report describes"),
        ([BREAKS] * 4, "no release that was tried passes"),
    ],
)
def test_nothing_is_blamed_unless_the_reported_failure_comes_and_goes(index, project, codes, reason):
    publish(index, codes)

    assert reason in refusal(triage(project, REPORT))
    assert {"matrix.toml", "repro.py"} <= set(os.listdir(project.folder / "triage-lib"))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("lib.load(open('a.json').read() + open('in/b.csv').read())", "a.json and in/b.csv"),
        ("lib.load(my_text)", "`my_text`"),
        ("import our_helpers", "`our_helpers`"),
    ],
)
def test_what_the_report_leaves_out_is_named_and_never_invented(index, project, code, reason):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])

    assert reason in refusal(triage(project, REPORT.replace('lib.load("")', code)))


def test_two_transcripts_with_no_import(index, project):
    publish(index, [f"def join(*parts): return '/'.join(parts){end}" for end in ("", "", ".strip('/')", ".strip('/')")])
    report = """
    # Trailing slash is lost

    lib 1.0 gave:

        >>> lib.join("a", "")
        'a/'

    and 4.0 gives:

        >>> lib.join("a", "")
        'a'
    """

    result = triage(project, report)

    assert blamed(result) == [("lib", "2.0", "3.0")] and result.report["compare"] == "output"
    assert result.report["triage"]["mends"] == ["added `import lib`"]


def test_a_change_of_output_that_is_not_the_reported_one_is_no_answer(index, project):
    publish(index, ["size = 'small'", "size = 'tiny'"])
    report = "Since lib 2.0 it is wrong:\n```\n>>> import lib\n>>> lib.size\n'huge'\n```"

    assert "does not show" in refusal(triage(project, report))


def test_a_run_finds_where_a_forgotten_name_lives(index, project):
    for number, code in enumerate([WORKS, BREAKS], 1):
        index.publish("lib", f"{number}.0", day=number, files={"lib/__init__.py": "", "lib/reading.py": code})
    report = (
        "lib 2.0 raises `ValueError: cannot load an empty text`\n```py\nload('')\nthat is all it takes!\nload('')\n```"
    )

    result = triage(project, report)

    assert blamed(result) == [("lib", "1.0", "2.0")] and "from lib.reading import load" in result.report["script"]


def test_a_lone_traceback_leads_to_an_old_release_of_the_dependency_that_it_names(index, project):
    publish(index, ["", "", "wide = 1", "wide = 1"], "types-kit")
    for number, code in enumerate(["", "import types_kit; types_kit.wide"], 1):
        index.publish("lib", f"{number}.0", code, day=50 + number, requires=["types-kit"])
    report = """
    lib version: 2.0
    ```
      File "/srv/site-packages/lib.py", line 1, in <module>
    AttributeError: module 'types_kit' has no attribute 'wide'
    ```
    """

    result = triage(project, report)

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.report["advice"][0] == ["types-kit>=3.0"]


def test_a_dependency_that_came_after_the_reported_release_is_blamed(index, project):
    index.publish("lib", "1.0", "from base import quote", requires=["base"], day=15)
    publish(index, ["quote = 1", "quote = 1", "", ""], "base")
    report = "With lib 1.0:\n```\nimport lib\n```\n> ImportError: cannot import name 'quote' from 'base'"

    result = triage(project, report)

    assert blamed(result) == [("base", "2.0", "3.0")] and result.report["advice"] == [["base<3.0"]]


@pytest.mark.lengthy
def test_a_hang_and_then_a_crash(index, project):
    publish(index, ["", "import time; time.sleep(99)", SEGFAULT])
    report = "lib 1.0 is fine, 2.0 hangs, and 3.0 ends in a segmentation fault.\n\n    import lib"

    result = triage(project, report, "--timeout", "3")

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.picture == ".TS"


def test_timeit_becomes_a_comparison_of_time(index, project):
    publish(index, [f"def work(): sum(range({size}))" for size in (1000, 1000, 100_000)])
    report = """
    # work() is much slower in lib 3.0
    ```
    In [1]: from lib import work
    In [2]: %timeit work()
    1 ms ± 2 µs per loop
    ```
    """

    result = triage(project, report)

    assert blamed(result) == [("lib", "2.0", "3.0")] and result.report["compare"] == "time"


@pytest.mark.lengthy
def test_a_slower_import_is_not_the_reported_slowdown(index, project):
    spin = "import time\nwhile time.process_time() < {}: pass\ndef work(): pass"
    publish(index, [spin.format(seconds) for seconds in (0, 0.7)])
    report = """
    # work() is much slower in lib 2.0
    ```python
    from lib import work
    work()
    ```
    """

    assert "does not show what the report describes" in refusal(triage(project, report))


@pytest.mark.lengthy
def test_an_endless_loop_that_leaks(index, project):
    step = "import time\nkept = []\ndef step(): time.sleep(0.002); {}"
    publish(index, [step.format("None"), step.format("kept.append(b'x' * 100_000)")])
    report = "# Memory leak\nlib 2.0\n```\nimport lib\nwhile True:\n    lib.step()\n```"

    result = triage(project, report, "--timeout", "2")

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.report["compare"] == "memory"


def test_a_block_is_input_for_the_command_of_the_package(index, project):
    edits = ["text", "text", "text.replace(' ', '')"]
    publish(index, [TOOL.format(f"open(sys.argv[-1], 'w').write({edit})") for edit in edits], "tidy", script="tidy")
    report = "Since tidy 3.0 this\n```python\nf(a, b)\n```\nturns into\n```python\nf(a,b)\n```"

    assert blamed(triage(project, report)) == [("tidy", "2.0", "3.0")]


def test_a_shell_session_with_a_linter_that_always_exits_1(index, project):
    said = ["'a.cfg:1: no owner'", "'a.cfg:1: no owner\\na.cfg:1: name is too long'"]
    publish(
        index, [TOOL.format(f"assert 'name' in text; print({each}); return 1") for each in said], "vet", script="vet"
    )
    report = """
    A false alarm after upgrading vet from 1.0 to 2.0:
    ```console
    $ pip install vet
    $ cat a.cfg
    name = x
    me@host:~/work$ vet --strict a.cfg
    a.cfg:1: no owner
    a.cfg:1: name is too long
    ```
    """

    assert blamed(triage(project, report)) == [("vet", "1.0", "2.0")]


def test_a_package_that_does_not_install_leads_to_a_build_constraint(index, project):
    publish(index, ["", "raise KeyError('dashes are not allowed')", ""], "maker")
    index.publish_source("oldie", "0.6", before_build="import maker", build_requires=["maker"])
    report = "# Cannot install oldie with maker 2.0\n`pip install oldie` ends in `KeyError: 'dashes are not allowed'`"

    result = triage(project, report)

    assert blamed(result) == [("maker", "1.0", "2.0")]
    assert (result.report["build_constraints"], result.report["advice"]) == (["maker!=2.0"], [])


def test_it_goes_on_to_the_commit(index, project):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])
    history = Repository(project.root / "history")
    commits = [
        history.commit_lib(f"step {n}", f"{code}  # {n}") for n, code in enumerate([WORKS, WORKS, BREAKS, BREAKS])
    ]
    history.git("tag", "v3.0", commits[0])
    history.git("tag", "v4.0", commits[-1])

    assert blamed(triage(project, REPORT, "--repo", "../history")) == [("lib", "3.0", "4.0"), ("lib", *commits[1:3])]


def test_the_report_and_its_packages_see_and_touch_nothing_of_the_users(index, project):
    mine, mark = project.write("mine.txt", "private"), project.root / "mark"
    touch = f"import os\nif os.path.isdir({str(project.folder)!r}): open({str(mark)!r}, 'w')\n"
    index.publish("lib", "3.0", WORKS)
    index.add("lib", wheels.sdist("lib", "4.0", touch + BREAKS, before_build=touch), day=1)
    report = REPORT.replace("import lib", f"{touch}assert not os.path.exists('mine.txt')\nimport lib")

    result = triage(project, f"{report}\n`../mine.txt`:\n```\nspoilt\n```\n", "--into", ".")

    assert blamed(result) == [("lib", "3.0", "4.0")] and not mark.exists() and mine.read_text() == "private"


def test_with_no_sandbox_it_stops_at_the_draft(index, project):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])
    no_landlock = project.write("../modules/landlockpy.py", "def abi_version(): return 0")
    no_sandbox = {"PATH": os.devnull, "PYTHONPATH": str(no_landlock.parent)}

    refused = triage(project, REPORT, env=no_sandbox)
    drafted = triage(project, REPORT, "--draft")

    assert (refused.code, drafted.code) == (4, 0) and "--no-sandbox" in refused.stderr
    assert not any(path.startswith("/files/") for path in index.requests)
    assert tomllib.loads((project.folder / "triage-lib/matrix.toml").read_text())["sandbox"] is True
    assert blamed(triage(project, REPORT, "--no-sandbox", env=no_sandbox)) == [("lib", "3.0", "4.0")]


def test_its_own_files_are_replaced_until_the_user_edits_one(index, project):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])
    assert [triage(project, REPORT, "--into", "here", *flags).code for flags in (["--draft"], [])] == [0, 0]
    edited = project.write("here/repro.py", "mine")

    result = triage(project, REPORT, "--into", "here")

    assert result.code == 2 and "repro.py" in result.stderr and edited.read_text() == "mine"


def test_a_report_is_piped_in_and_only_likely_names_are_looked_up(index, project):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])
    text = f"title:\tBroken\nstate:\tOPEN\n--\nIt's 4.0 on Red Hat 8.1. Try 3.0, which is faster.\n{REPORT}"

    result = project.json("triage", "-", "--draft", stdin=text.format(python=PYTHON))

    assert result.code == 0 and index.requests == ["/simple/lib/"]


@pytest.mark.parametrize(("text", "reason"), [("It crashes.", "no package"), ("lib 1.0 is odd.", "no code")])
def test_a_report_with_too_little_in_it(index, project, text, reason):
    publish(index, [""])

    assert reason in refusal(triage(project, text))


def test_a_release_that_is_only_guessed_to_be_bad_is_not_blamed_for_any_change(index, project):
    publish(index, ["size = 'small'", "size = 'tiny'"])

    assert refusal(triage(project, "lib 1.0 works, but main is odd:\n```\nimport lib\nprint(lib.size)\n```"))


def test_an_error_that_is_no_longer_raised(index, project):
    publish(index, [BREAKS, WORKS])
    report = "Since lib 2.0 it no longer raises ValueError:\n```\nimport lib\nlib.load('')\n```"

    result = triage(project, report)

    assert blamed(result) == [("lib", "1.0", "2.0")] and "change" not in result.report["culprits"][0]


def test_a_linter_that_fell_silent_is_not_called_fixed(index, project):
    publish(
        index, [TOOL.format("print('a.cfg:1: the name is too long'); return 1"), TOOL.format("")], "vet", script="vet"
    )
    report = "It does not complain since vet 2.0:\n```\n$ cat a.cfg\nx\n$ vet a.cfg\na.cfg:1: the name is too long\n```"

    result = triage(project, report)

    assert blamed(result) == [("vet", "1.0", "2.0")] and result.report["advice"] == [["vet<2.0"]]


def test_output_that_the_report_wishes_for_is_not_its_symptom(index, project):
    publish(index, ["size = 'odd'", "size = 'small'"])
    report = "A regression in lib 2.0.\n```\nimport lib\nprint(lib.size)\n```\n## Expected\n```\nsmall\n```"

    assert refusal(triage(project, report))


@pytest.mark.parametrize(("versions", "culprits"), [("2.0 - 3.1.dev4+g0abc", [("lib", "1.0", "2.0")]), ("main", None)])
def test_where_both_outputs_are_quoted_the_fix_is_never_taken_for_the_bug(index, project, versions, culprits):
    publish(index, [f"size = {word!r}" for word in ("small", "huge", "huge", "small")])
    report = f"lib version: {versions}\n```\n>>> import lib\n>>> lib.size\n'huge'\n```\nIt used to be `small`."

    result = triage(project, report)

    assert blamed(result) == culprits if culprits else refusal(result)
