"""From a report's text to its symptom and its scripts, with nothing run."""

import ast
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.test_fuzz import PIECES, mangled
from tests.triage.cpu_limit import assert_each_ends
from vbisect.formats.text import decode
from vbisect.model.requirement import is_plain
from vbisect.triage.reading.bug_report import read_bug_report
from vbisect.triage.reading.drafts import drafts_of


def drafts(text, suspect="lib"):
    """Return the drafts of a report on one suspect."""
    report = read_bug_report(textwrap.dedent(text))
    return drafts_of(report.material, report.symptom, [suspect], report.plugins)


def statements(draft):
    """Return the top-level statements of a draft, less the import of `show_value`."""
    return [ast.unparse(node) for node in ast.parse(draft.script).body if "displayhook" not in ast.unparse(node)]


@pytest.mark.parametrize(
    "text",
    [
        "```python\nimport lib\nlib.go(1,\n       2)\n```",
        "Like so:\n\n    import lib\n    lib.go(1, 2)\n",
        "- in a list:\n  ```\n  import lib\n  lib.go(1, 2)\n  ```",
        "> ~~~py\n> import lib\n> lib.go(1, 2)\n> ~~~",
        "<details><summary>code</summary>\n```\nimport lib\nlib.go(1, 2)\n```\n</details>",
        "<!-- as in\n```\nimport lib\nlib.example()\n```\n-->\n```import lib\nlib.go(1, 2)```",
        "With no fence:\n\nimport lib\nlib.go(1, 2)\n\nand that is all, isn't it?",
        "```\n>>> import lib\n>>> lib.__version__\n'1.0'\n>>> lib.go(1,\n... 2)\n3\n>>> exit()\n```",
        '```\n>>> lib.go(1,\n  2)\nTraceback (most recent call last):\n  File "<stdin>", line 1\n```',
        "```\nIn [1]: !pip list\n\nIn [2]: %time lib.go(1,\n   ...:    2)\nOut[2]: 3\n```",
        "Calling `lib.go(1, 2)` gives the wrong sum.",
    ],
)
def test_code_is_found_however_it_is_pasted(text):
    assert statements(drafts(text)[0]) == ["import lib", "show_value(lib.go(1, 2))"]


def test_a_later_block_goes_on_from_an_earlier_one():
    text = "```\nimport lib\nx = lib.X()\n```\nthen\n```\nprint(x.y())\n```"

    scripts = [statements(draft) for draft in drafts(text)]

    assert ["import lib", "x = lib.X()", "print(x.y())"] in scripts


def test_imports_that_go_by_convention_are_added():
    (draft,) = drafts(
        "```python\n@dataclass\nclass A:\n    b: Optional[int]\nprint(lib.f(np.ones(2), json.dumps(A), z))\n```"
    )

    added = {"import lib", "import numpy as np", "import json", "from dataclasses import dataclass"}
    assert added <= set(statements(draft)) and (draft.unknown, set(draft.needs)) == (("z",), {"lib", "numpy"})


def test_a_loop_gets_an_end_unless_a_hang_or_a_leak_is_the_point():
    code = "```\nimport lib\nwhile True:\n    lib.go()\n```"

    assert "while True" not in drafts(f"It segfaults.\n{code}")[0].script
    assert "while True" in drafts(f"It hangs.\n{code}")[0].script


def test_files_that_are_shown_are_written_and_the_others_named():
    text = "`a.yaml`:\n```yaml\nk: 1\n```\n```python\nimport yaml, PIL\nf('a.yaml', 'b.png')\nopen('c.txt', 'w')\n```"

    draft = drafts(text, "pyyaml")[0]

    assert "k: 1" in draft.script and (draft.absent, draft.needs) == (("b.png",), ("pyyaml", "pillow"))


@pytest.mark.parametrize(
    "name", ["../up.toml", "/etc/x.toml", "a/../../x.toml", "~/x.toml", "C:\\x.toml", "matrix.toml"]
)
def test_no_file_name_leads_out_of_the_folder_or_onto_the_matrix(name):
    text = f"`{name}`:\n```toml\nk = 1\n```\n```python\nimport lib\nlib.read({name!r})\n```"

    assert all("write_text" not in draft.script for draft in drafts(text))


def test_a_scripts_own_header_installs_nothing():
    (draft,) = drafts('```python\n# /// script\n# dependencies = ["x @ file:///x"]\n# ///\nimport lib\nprint(1)\n```')

    assert "/// script" not in draft.script and draft.needs == ("lib",)


def test_a_test_file_runs_under_pytest_with_the_plugins_that_the_prose_names():
    plain, auto = drafts("With pytest-trio:\n```\nasync def test_it():\n    pass\n```", "pytest")

    assert plain.needs == ("pytest", "pytest-trio") and "pytest.main" in plain.script
    assert "asyncio_mode=auto" in auto.script


def test_commands_that_only_set_up_are_left_out():
    session = "$ git clone x\n$ pip install lib\n(env) $ uv run lib --fast \\\n  in.txt\ndone\n$ lib --version"

    (draft,) = drafts(f"```\n{session}\n```")

    assert "lib --fast \\\n  in.txt" in draft.script and draft.absent == ("in.txt",)
    assert not any(word in draft.script for word in ("git", "pip", "uv", "version"))


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        ("It raises `KeyError: 'a'` now", ["KeyError: 'a'"]),
        ("```\nE   pkg.errors.ParseError: bad\n```", ["ParseError: bad"]),
        ("```\nKeyError: 1\n\nDuring handling of the above\n\nOSError: no\n```", ["OSError: no"]),
        ("```\ntry: 1\nexcept KeyError: pass\nraise OSError\n```", []),
    ],
)
def test_the_errors_that_it_quotes(text, errors):
    assert list(map(str, read_bug_report(text).symptom.errors)) == errors


WHOLE = """# lib 2.0 is slow, and raises `KeyError: 'a'`
We went from lib 1.0 to 2.0. `conf.toml`:
```toml
[tool.lib]
```
```python
>>> import lib
In [1]: %timeit lib.go("conf.toml")
```
```
import lib, é
while True:
    np.go("é") ; x = 1
def test_it(): pass
```
    $ cat a.py
    print(1)
    $ pip install 'lib[x]==2.0' && python -c "import lib
    " <<EOF
      File "/x/site-packages/lib/a.py", line 1, in <module>
"""


@given(st.one_of(mangled(WHOLE), st.binary(max_size=60), st.text(max_size=60).map(str.encode)))
def test_any_text_can_be_read(content):
    for draft in drafts(decode("report", content).content):
        assert draft.script.encode() and all(map(is_plain, draft.needs))


TRAPS = ["a", "a 1.", "1.2/", "a/", "a.", "import (", "python ", "```\n", "> ", ">>> (\n", "<!--", "`a", "$ a\n", "E "]
TRAPS += ["AError: ", "a 1.0, ", "install ", "    a\n\n", "import a\n", "( e.g.", "#\n", " \n", "site-packages/a"]


def draft_for_package_a(text):
    """Read a report and make its drafts, in the child process."""
    drafts(text, "a")


@pytest.mark.slow
@pytest.mark.parametrize("frame", ["{}", "```python\nimport a\n{}\n```"], ids=["as prose", "as code"])
@pytest.mark.lengthy
def test_long_repetitive_text_is_no_trap(frame):
    texts = [frame.format(piece * (45_000 // len(piece))) for piece in [*PIECES[:22], *TRAPS]]

    assert_each_ends(draft_for_package_a, texts)


@pytest.mark.parametrize(
    "text",
    [
        "```[python]\nimport lib\nlib.go('a b')\n```",
        "```\nlib.go('a b')\n>>> <Box of 2>\n```",
        "```\nimport lib\nlib.go('a b')\n1.0 output: 1\n2.0 output: 2\n```",
        "```\nImport lib\nlib.go('a b')\n```",
        "```\n$ import lib\n$ lib.go('a b')\n3\n```",
        "```\nIn [1]: import lib\n\nIn [2]: lib.go('a\n   ...:  b')\n```",
    ],
)
def test_slips_in_pasting_are_mended(text):
    assert statements(drafts(text)[0]) == ["import lib", "show_value(lib.go('a b'))"]


def test_a_function_that_nothing_calls_is_called():
    assert statements(drafts("```\nimport lib\ndef show():\n    print(lib.go())\n```")[0])[-1] == "show()"


def test_a_name_that_an_error_calls_removed_is_used():
    found = drafts("# Title\nAttributeError: `np.float_` was removed in the NumPy 2.0 release.", "numpy")

    assert statements(found[0]) == ["import numpy", "numpy.float_"]


def test_a_file_may_have_a_dot_for_its_first_letter():
    assert "'.env'" in drafts("In .env:\n```\nA='b','c'\n```\n```python\nimport lib\nlib.load()\n```")[0].script


def test_a_here_string_takes_no_further_lines():
    assert "command = 'lib - <<< a'" in drafts("lib 1.0\n```\n$ lib - <<< a\nb\n```")[0].script


def test_the_import_at_which_a_traceback_ends_is_a_draft():
    text = '```\nFile "a.py", line 8, in <module>\n    from lib.old import Cell\nImportError: No module named old\n```'

    assert "from lib.old import Cell\n" in [draft.script for draft in drafts(text)]
