"""A pin goes into Poetry's tables, setup.cfg, tox.ini and setup.py, and nothing else in them changes."""

import pytest

from vbisect.formats.pin_file import PinFile
from vbisect.formats.project.dependency_file import dependency_file
from vbisect.formats.project.pyproject import PLAIN

REASON = "2.0 (2025-01-02) breaks tests/test_a.py"
POETRY = '[tool.poetry]\nname = "app"\nversion = "1"\n[tool.poetry.dependencies]\npython = "^3.9"\n'
LATER_EXTRA = 'E = {"a": ["x"]}\nE["t"] = E["a"] + [\n    "lib",\n]\nsetup(extras_require=E)\n'

# The file's name, its text, the lists that get a new entry, and the text afterwards, with # for the comment.
EDITS = [
    ("pyproject.toml", f'{POETRY}Lib = "^1.2"\n', [], f'{POETRY}Lib = ">=1.2,<1.5"#\n'),
    (
        "pyproject.toml",
        POETRY + 'lib = { version = "*", optional = true }\n',
        [],
        POETRY + 'lib = { version = "<1.5", optional = true }#\n',
    ),
    ("pyproject.toml", f'{POETRY}other = "*"\n', [PLAIN], f'{POETRY}other = "*"\nlib = "<1.5"#\n'),
    ("setup.cfg", "[options]\ninstall_requires =\n  lib>=1\n", [], "[options]\ninstall_requires =\n  lib>=1,<1.5#\n"),
    ("setup.cfg", "[options]\ninstall_requires = x; lib\n", [], "[options]\ninstall_requires = x; lib<1.5#\n"),
    ("setup.cfg", "[options]\ninstall_requires = x; y\n", [PLAIN], "[options]\ninstall_requires = x; y; lib<1.5#\n"),
    ("tox.ini", "[testenv]\ndeps =\n\tx\nk = v\n", [PLAIN], "[testenv]\ndeps =\n\tx\n\tlib<1.5#\nk = v\n"),
    ("setup.py", "R = ['lib']\nsetup(install_requires=R)\n", [], "R = ['lib<1.5']#\nsetup(install_requires=R)\n"),
    ("setup.py", 'setup(install_requires="x")\n', [PLAIN], 'setup(install_requires=["x", "lib<1.5"])#\n'),
    ("setup.py", LATER_EXTRA, [], LATER_EXTRA.replace('"lib",', '"lib<1.5",#')),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "before", "homes", "after"), EDITS)
def test_a_pin_is_worked_in(tmp_path, name, before, homes, after, newline):
    path = tmp_path / name
    path.write_text(before, newline=newline)

    edited = PinFile.read(path, (), to_edit=True).edited("lib<1.5", REASON, homes)

    assert edited.original.decode() == after.replace("#", f"  # {REASON}").replace("\n", newline)
    assert edited.edited("lib<1.5", REASON, []).original == edited.original


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.black]\n", "setup.py": "setup(install_requires=['a'])"}, "setup.py"),
        ({"setup.cfg": "[options]\ninstall_requires = a\n", "setup.py": "setup()"}, "setup.cfg"),
        ({"setup.cfg": "[options]\ninstall_requires = file: base.in\n"}, "base.in"),
        ({"setup.py": "setup(install_requires=read('requirements.txt'))", "requirements.txt": ""}, "requirements.txt"),
        ({"pyproject.toml": POETRY, "setup.py": "setup(install_requires=['a'])"}, "pyproject.toml"),
    ],
)
def test_the_file_that_protects_users(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    assert dependency_file(tmp_path) == tmp_path / expected
