import pytest

from vbisect.errors import InputError
from vbisect.formats.matrix import load_matrix
from vbisect.formats.setting import from_flag

CLEAN = 'python = "3.10"\ntimeout = 30\n\n[packages]\nonnx-sim = ["1.10", "1.12.0"]\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **flags):
        path = tmp_path / "matrix.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_matrix(path, {key: from_flag(f"--{key}", value) for key, value in flags.items()})

    return load


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        ("# café\n" + CLEAN).encode("cp1252"),
        CLEAN.replace('"', ""),
        CLEAN.replace("onnx-sim", "Onnx_Sim"),
        CLEAN.replace("onnx-sim", "onnx.sim"),
        CLEAN.replace("[packages]", "[Packages]").replace("python", "Python"),
        CLEAN.replace('"1.10"', '"v1.10"'),
        CLEAN.replace('["1.10", "1.12.0"]', '"1.10/1.12.0"'),
        CLEAN.replace('["1.10", "1.12.0"]', '"1.10, 1.12.0, 1.10"'),
        CLEAN.replace("30", '"30s"'),
        CLEAN.replace(" =", "\xa0="),
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(load, variant):
    assert load(variant) == load(CLEAN)


def test_numbers_are_read_as_typed(load):
    matrix = load("python = [3.10, 3.9]\n[packages]\na = [1.10, 2]\n[env]\nRATE = 1.50")

    assert (matrix.python, matrix.packages[0].versions, matrix.env) == (
        ("3.9", "3.10"),
        ("1.10", "2"),
        {"RATE": "1.50"},
    )


def test_a_flag_wins_over_its_key(load):
    matrix = load(CLEAN, timeout="5", packages={"other": "*"})

    assert matrix.timeout == 5
    assert [axis.name for axis in matrix.packages] == ["onnx-sim", "other"]


@pytest.mark.parametrize(
    ("content", "line", "cause", "remedy"),
    [
        ("# timout = 1\ntimout = 3\n", 2, "unknown key `timout`", "`timeout`"),
        ("[packages]\na = '1'\nb = ['1'\n", 3, "not valid TOML", "closing"),
        ("[packages]\na >= 1\n", 2, "not valid TOML", "in quotes"),
        ("[packages]\na = '1'\na = '2'\n", 3, "already exists", "once"),
        ("[packages]\na_b = '1'\nA-B = '2'\n", 3, "listed twice", "one list"),
        ("[packages]\na = '^1.2'\n", 2, "neither a version nor a range", ">=1.12"),
        ("[packages]\na = '1'\ntimeout = 5\n", 3, "is a setting", "above [packages]"),
        ("[packages]\n\na = { version = '1' }\n", 3, "unknown key", "`versions`"),
        ("[packages]\n'--evil' = '1'\n", 2, "not a package name", "install"),
        ("\nwith = ['numpy=1.2']\n", 2, "not a requirement", "numpy==1.2"),
        ("with = ['--index-url=x']\n", 1, "not a requirement", "onnx"),
        ("```toml\n[packages]\n```\n", 1, "not valid TOML", "Markdown fence"),
        ("[packages]\na = ''\n", 2, "lists no versions", "*"),
        ("timeout = -1\n", 1, "seconds", "120"),
        ("resolve = '01/02/2024'\n", 1, "YYYY-MM-DD", "era"),
        ("match = '('\n", 1, "regular expression", "backslash"),
        ("requirements = ['gone.txt']\n", 1, "no file", "looked for"),
        ("inputs = ['*.onnx']\n", 1, "no file matches", "looked for"),
        ("with = " + "[" * 500, 1, "nested", "brackets"),
    ],
)
def test_an_error_says_where_why_and_what_to_do(load, content, line, cause, remedy):
    with pytest.raises(InputError) as caught:
        load(content)

    assert caught.value.where == f"matrix.toml:{line}"
    assert cause in caught.value.message
    assert remedy in caught.value.hint
