"""The command that runs a project's tests is told from its other commands."""

import shlex

import pytest

from vbisect.errors import InputError
from vbisect.planning.launchers import without_launcher
from vbisect.suites import commands


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["pytest -v tests"], "pytest -v tests"),
        (["coverage erase", "coverage run --source lib -m pytest tests", "coverage report"], "python -m pytest tests"),
        (["/tmp/env/bin/python -Im coverage run -p -m unittest"], "python -m unittest"),
        (["python -W error -m django test --settings=s", "flake8"], "python -W error -m django test --settings=s"),
        (["python manage.py migrate", "python manage.py test"], "python manage.py test"),
        (["coverage run --source=lib --module pytest -v"], "python -m pytest -v"),
        (["- poetry run pytest -x"], "pytest -x"),
        (["./runtests.py --fast"], "python ./runtests.py --fast"),
        (["pytest --junitxml /private/report.xml --basetemp=/private/t tests"], "pytest tests"),
        (["pytest tests/pytest", "python -m testtools.run discover"], "pytest"),
        (["pytest tests/unit", "pytest tests/integration"], "pytest"),
        (["pytest | tee log"], ""),
        (["mypy src", "sphinx-build docs out", "echo 'unclosed"], ""),
    ],
)
def test_the_test_command_among_lines(lines, expected):
    assert shlex.join(commands.test_command(lines, "/private")) == expected


@pytest.mark.parametrize(
    ("line", "words", "flags"),
    [
        ("uv run --frozen --group test pytest -x", "pytest -x", {"group": ["test"]}),
        ("uv run --with=mock -m pytest", "python -m pytest", {"with": ["mock"]}),
        ("poetry run pytest", "pytest", {}),
        ("pytest run fast", "pytest run fast", {}),
    ],
)
def test_a_launcher_is_taken_off(line, words, flags):
    launched = without_launcher(line.split())

    assert (" ".join(launched.words), launched.flags) == (words, flags)


def test_a_launcher_flag_that_cannot_be_followed_is_refused():
    with pytest.raises(InputError, match="--env-file"):
        without_launcher(["uv", "run", "--env-file", ".env", "pytest"])
