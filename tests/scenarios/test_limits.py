import pytest


@pytest.mark.parametrize(
    ("packages", "remedy"),
    [
        ("\n".join(f"p{number} = '*'" for number in range(11)), "`with`"),
        ("\n".join(f"p{number} = '*'" for number in range(7)), 'step = "minor"'),
        ("# " + "x" * 2_000_000, "right file"),
    ],
    ids=["axes", "cells", "file size"],
)
def test_past_a_limit_it_names_the_way_out_before_any_download(index, project, packages, remedy):
    for number in range(7):
        index.series(f"p{number}", "." * 8)
    project.set_up(packages)

    result = project.run()

    assert result.code == 2 and remedy in result.stderr
    assert not any("/files/" in path for path in index.requests)


def test_paths_with_spaces_and_accents(index, project):
    index.series("lib", ".A")
    project.set_up(settings="requirements = ['où ça.txt']")
    project.write("où ça.txt", "lib\r\n".encode("utf-16"))
    project.write("mes bugs/répro 1.py", "import lib")

    result = project.json("run", "matrix.toml", "mes bugs/répro 1.py", "--cache-dir", "../à b, c", "-o", "é f.md")

    assert result.picture == ".F" and (project.folder / "é f.md").exists()
