"""How a project is tested is read from its files. tox is asked itself."""

import contextlib
import textwrap

import pytest

from tests.support.project import PYTHON, require_python
from vbisect.errors import InputError
from vbisect.formats.project.settings import read_settings
from vbisect.suites import layout, mending, pythons
from vbisect.suites.dependencies import without_unused_tools
from vbisect.suites.finding import Suites, listed_suite
from vbisect.system.cache import Cache
from vbisect.system.processes import Processes


@pytest.fixture
def folder_with(tmp_path):
    def make(files):
        folder = tmp_path / "project"
        folder.mkdir()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(textwrap.dedent(text).encode())
        return folder

    return make


def of_tools(folder):
    cache = Cache(folder.parent / "cache")
    cache.prepare()
    with contextlib.closing(Processes()) as processes:
        return Suites(processes, cache).of_tools(folder, require_python(PYTHON, folder.parent))


def test_tox_resolves_factors_substitutions_and_variables(folder_with):
    settings = """
        [tox]
        requires = tox-uv
        envlist = py{311,312,313}-dj{42,50}
        [testenv]
        extras = YAML
        setenv = SETTINGS = {toxinidir}/tests/settings
        deps =
            -r{toxinidir}/requirements/test.txt
            dj42: Django==4.2.*
        commands_pre = {envpython} -m pip install --only-binary :all: pandas
        commands = coverage run -m pytest --basetemp={envtmpdir} {posargs:tests}
    """
    folder = folder_with({"tox.ini": textwrap.dedent(settings).replace("\n", "\r\n")})

    suite = of_tools(folder)

    assert suite.command == ("python", "-m", "pytest", "tests")
    assert [text.replace(" ", "") for text in suite.requirements] == ["-rrequirements/test.txt", "pandas"]
    assert (suite.extras, suite.variables) == ({"yaml"}, {"SETTINGS": "tests/settings"})
    assert [path.name for path in folder.iterdir()] == ["tox.ini"]


def test_of_toxs_factors_it_takes_one_that_needs_no_server_and_pins_nothing(folder_with):
    settings = f"""
        [tox]
        envlist = py{PYTHON.replace(".", "")}-dj42-{{sqlite3,mysql}}
        [testenv]
        deps =
            dj42: Django<4.3
            mysql: mysqlclient
        commands =
            sqlite3: pytest
            mysql: pytest --database=mysql
    """

    suite = of_tools(folder_with({"tox.ini": textwrap.dedent(settings)}))

    assert (list(suite.command), suite.requirements) == (["pytest"], ())


def test_tox_that_has_poetry_install_leaves_the_dependencies_to_the_project(folder_with):
    settings = "[testenv]\ndeps = poetry\ncommands =\n  poetry install\n  poetry run pytest tests\n"

    suite = of_tools(folder_with({"tox.ini": settings}))

    assert (suite.command, suite.has_dependencies) == (("pytest", "tests"), False)


def test_hatch_environments_inherit_from_the_default(folder_with):
    settings = """
        [tool.hatch.envs.default]
        features = ["cli"]
        [tool.hatch.envs.test]
        dependencies = ["pytest", "freezegun"]
        scripts = {test = "pytest {args:tests}", cov = "pytest --cov {args}"}
    """

    suite = of_tools(folder_with({"pyproject.toml": settings}))

    assert (suite.command, suite.requirements, suite.extras) == (("pytest", "tests"), ("pytest", "freezegun"), {"cli"})


NOXFILE = "TOOLS = ['pytest', 'mock']\ndef tests(session):\n    session.install('.[fast]', *TOOLS)\n"
WORKFLOW = "steps:\n - run: pip install -U pip ${{ matrix.django }} pytest freezegun\n - run: pytest\n"


@pytest.mark.parametrize(
    ("files", "groups", "extras", "origin", "requirements"),
    [
        ({"requirements-test.txt": ""}, ["lint", "tests"], ["test"], "the group `tests`", ()),
        ({"requirements-dev.txt": ""}, [], ["docs", "testing"], "the extra `testing`", ()),
        ({"tests/requirements.txt": ""}, [], ["dev"], "tests/requirements.txt", ("-r tests/requirements.txt",)),
        ({"noxfile.py": NOXFILE}, [], ["dev"], "noxfile.py", ("pytest", "mock")),
        ({".github/workflows/ci.yml": WORKFLOW}, [], [], ".github/workflows/ci.yml", ("pytest", "freezegun")),
    ],
)
def test_the_likeliest_list_of_test_dependencies(folder_with, files, groups, extras, origin, requirements):
    suite = listed_suite(folder_with(files), groups, extras, has_dev_group=False)

    assert (suite.origin, suite.requirements) == (origin, requirements)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tests/test_a.py": "def test_a(): pass"}, "pytest"),
        ({"tests/test_a.py": "import unittest"}, "python -m unittest discover -s tests"),
        ({"manage.py": "", "app/tests.py": ""}, "python manage.py test"),
        ({"manage.py": "", "conftest.py": ""}, "pytest"),
        ({"lib/testing.py": "", "docs/test_example.py": ""}, ""),
    ],
)
def test_the_usual_command_goes_by_the_files(folder_with, files, expected):
    folder = folder_with(files)

    assert " ".join(layout.usual_command(folder, layout.test_files(folder), has_pytest=False)) == expected


def test_tools_are_left_out_unless_the_tests_use_them():
    kept = without_unused_tools(["pytest", "ruff==0.1", "mypy", "sphinx-rtd-theme"], "import mypy.api")

    assert kept == ("pytest", "mypy")


@pytest.mark.parametrize(
    ("output", "origins"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", ["the extra `yaml`"]),
        ("ModuleNotFoundError: No module named 'jose'", ["python-jose of the extra `dev`"]),
        ("error: unrecognized arguments: --cov=lib", ["pytest-cov"]),
        ("ModuleNotFoundError: No module named 'name_of_a_stranger'", []),
        ("ModuleNotFoundError: No module named 'own'", []),
    ],
)
def test_only_what_the_project_names_is_added(folder_with, output, origins):
    extras = {"yaml": ["PyYAML"], "dev": ["python-jose==3.3", "ipython", "own"]}
    offers = mending.offers_in(folder_with({}), {}, extras)

    assert [suite.origin for suite in mending.additions(output, offers, (), {"own"})] == origins


def test_tested_pythons_come_from_classifiers_tox_and_workflows(folder_with):
    files = {
        "setup.cfg": "Programming Language :: Python :: 3.8",
        "tox.ini": "envlist = py3{9,10}",
        ".github/workflows/ci.yml": 'python-version: ["3.12"]',
    }

    assert set(pythons.tested_pythons(folder_with(files))) == {"3.8", "3.9", "3.10", "3.12"}


def test_settings_have_a_command_flags_and_keys(folder_with):
    table = "\ufeff[tool.vbisect]\ncommand = \"pytest -m 'not slow'\"\n"
    table += "groups = ['test']\ngood = 2024-05-01\npython = 3.12\n"

    settings = read_settings(folder_with({"pyproject.toml": table}))

    assert settings.command == ("pytest", "-m", "not slow")
    assert settings.flags == {"group": ["test"], "good": "2024-05-01"}
    assert list(settings.keys) == ["python"]


def test_a_misspelt_setting_is_named_with_its_line(folder_with):
    with pytest.raises(InputError) as raised:
        read_settings(folder_with({"pyproject.toml": "[tool.vbisect]\ncomand = 'pytest'\n"}))

    assert raised.value.where.endswith("pyproject.toml:2") and "command" in raised.value.hint
