"""Moving packages into an environment gives the union of their files, and moving them back undoes it."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from vbisect.environments.placement import move_back, move_in

FOLDERS = st.lists(st.sampled_from(["bin", "google", "api"]), max_size=3)
PATHS = st.builds(lambda folders, name: "/".join([*folders, name]), FOLDERS, st.sampled_from(["a.txt", "b.so", "c"]))


def write(tree, files):
    tree.mkdir()
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)


def read(tree):
    return {file.relative_to(tree).as_posix(): file.read_text() for file in tree.rglob("*") if file.is_file()}


@given(st.lists(st.sets(PATHS, max_size=5), min_size=2, max_size=4))
def test_the_first_to_have_a_file_keeps_it_and_all_come_back(packages):
    contents = [dict.fromkeys(paths, str(number)) for number, paths in enumerate(packages)]
    with tempfile.TemporaryDirectory() as folder:
        root, *trees = [Path(folder, str(number)) for number in range(len(contents))]
        for tree, files in zip([root, *trees], contents):
            write(tree, files)
        union = {}
        for files in reversed(contents):
            union |= files

        moves = [move for tree in trees for move in move_in(str(tree), str(root))]
        assert read(root) == union

        move_back(moves)
        assert [read(tree) for tree in [root, *trees]] == contents


def test_bytecode_never_comes_to_lie_beside_anothers_source(tmp_path):
    write(tmp_path / "root", {"space/__init__.py": "one"})
    write(tmp_path / "tree", {"space/__init__.py": "two", "space/__pycache__/__init__.cpython-311.pyc": "of two"})

    move_in(str(tmp_path / "tree"), str(tmp_path / "root"))

    assert read(tmp_path / "root") == {"space/__init__.py": "one"}
