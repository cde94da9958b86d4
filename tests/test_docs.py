"""The manual's commands, matrices, links and lists stay true."""

import re
import shlex
import subprocess

import msgspec
import pytest

import vbisect
from tests.support.project import ROOT
from vbisect.cli.commands import COMMANDS, GROUPS
from vbisect.cli.parser import command_parser, parse
from vbisect.formats.matrix import load_matrix
from vbisect.formats.matrix_keys import KEYS
from vbisect.formats.project.settings import read_settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
DOCUMENTED = re.findall(
    r"(?m)^[ $]*(?:- run: |run: )?(?:scripts/)?vbisect (.*(?:\\\n.*)*)", re.sub(r"(?s)```text.*?```", "", TEXT)
)
IN_HELP = [f"{name} {example}" for name, entry in COMMANDS.items() for example in entry[2]]


@pytest.mark.parametrize("line", [line for line in dict.fromkeys(DOCUMENTED + IN_HELP) if line.split()[0] in COMMANDS])
def test_commands_parse(line):
    words = shlex.split(re.split(r"(?:^| )(?:>>?|<|\|) ", line.replace("\\\n", " "))[0], comments=True)

    assert parse(words).command == words[0]
    assert all((ROOT / word).exists() for word in words if word.startswith("matrices/"))


@pytest.mark.parametrize("block", re.findall(r"(?s)```toml\n(.*?)```", TEXT))
def test_matrices_load(block, tmp_path):
    (tmp_path / "models").mkdir()
    for name in ("requirements.txt", "models/a.onnx"):
        (tmp_path / name).touch()
    (tmp_path / "pyproject.toml").write_text(block)

    if "[tool.vbisect]" in block:
        assert read_settings(tmp_path).command
    else:
        assert load_matrix(tmp_path / "pyproject.toml").packages


@pytest.mark.parametrize("path", sorted(ROOT.glob("matrices/*/matrix.toml")), ids=lambda path: path.parent.name)
def test_shipped_matrices_load(path):
    assert load_matrix(path, script=path.with_name("repro.py")).packages


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_flag_key_field_and_name_is_documented():
    def page(name):
        return (ROOT / "docs" / name).read_text()

    actions = [action for name in COMMANDS for action in command_parser(name)._actions if action.option_strings]
    flags = [action.option_strings for action in actions if action.dest.replace("_", "-") not in KEYS]
    fields = [field for each in msgspec.json.schema(vbisect.Findings)["$defs"].values() for field in each["properties"]]

    assert [names for names in flags if not any(name in page("commands.md") for name in names)] == []
    assert [key for key in KEYS if key not in page("matrix.md")] == []
    assert [field for field in fields if f"`{field}`" not in page("json.md")] == []
    assert [name for name in vbisect.__all__ if name not in page("api.md")] == []


def test_the_readme_and_the_help_group_every_command_alike():
    readme = (ROOT / "README.md").read_text().partition("## Which command")[2].partition("\n## ")[0]
    sections = dict(re.findall(r"(?s)\*\*(.*?)\*\*([^*]*)", readme))

    assert {heading: tuple(re.findall(r"`(?:vbisect )?(\w+)", text)) for heading, text in sections.items()} == GROUPS
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(COMMANDS)


def test_help_opens_with_an_example(project):
    assert all(project.vbisect(*words, "--help").stdout.startswith("example:\n  vbisect") for words in ([], ["pin"]))


def test_bash_completes_commands_and_flags(project):
    script = project.vbisect("completion", "bash").stdout
    ask = 'COMP_WORDS=(vbisect verify --fi); COMP_CWORD=2; _shtab_vbisect; echo "${COMPREPLY[@]}"'

    offered = subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True, text=True).stdout.split()

    assert sorted(offered) == ["--find-links", "--fix"]
