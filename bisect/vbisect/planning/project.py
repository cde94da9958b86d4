"""The project in the user's folder, installed as uv would."""

from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats import project, toml
from vbisect.formats.requirements import one_need
from vbisect.formats.text import did_you_mean, read_text
from vbisect.model.matrix import Choice, Needs

_GROUP, _EXTRA, _OLD_DEV = "dependency-groups-", "project-optional-dependencies-", "tool-uv-dev-dependencies"


@dataclass(frozen=True)
class Project:
    needs: Needs
    direct: tuple[str, ...]  # its dependencies, with those of the chosen extras
    requires_python: str
    choice: Choice  # with its default groups
    spares: dict[str, list[str]]  # what else it could install, by the flag that would


def read_project(folder: Path, choice: Choice) -> Project | None:
    file, has_setup = folder / "pyproject.toml", (folder / "setup.py").is_file()
    text = read_text(file) if file.is_file() else None
    document = toml.parse(text) if text else {}
    lists: dict[str, list[str]] = {
        canonicalize_name(place): entries for place, entries in project.installs(document).items()
    }
    if not (lists or has_setup or {"project", "build-system"} & document.keys()):
        return None
    groups, extras = (
        [key.removeprefix(prefix) for key in lists if key.startswith(prefix)] for prefix in (_GROUP, _EXTRA)
    )
    groups += ["dev"] if _OLD_DEV in lists else []
    for flag, asked, known in (("--group", choice.groups, groups), ("--extra", choice.extras, extras)):
        for name in asked - {*known} if flag == "--group" or "project" in document else ():
            hint = did_you_mean(name, known) or f"it has {', '.join(known) or 'none'}"
            raise InputError(f"the project has no {flag[2:]} `{name}`", hint, flag)
    defaults = project.default_groups(document)
    chosen = Choice(
        choice.groups | {*(groups if defaults is None else map(canonicalize_name, defaults))},
        choice.extras | {*(extras if choice.all_extras else ())},
        choice.all_extras,
    )
    own = [canonicalize_name(project.PLAIN), *(_EXTRA + name for name in sorted(chosen.extras))]
    others = [*(_GROUP + name for name in sorted(chosen.groups)), *([_OLD_DEV] if "dev" in chosen.groups else [])]
    direct, entries = (
        list(dict.fromkeys(e for place in each for e in lists.get(place, ()))) for each in (own, own + others)
    )
    needs = [one_need(e, folder, text.at(max(0, text.content.find(e)))) for e in entries if text]
    if has_setup or project.is_packaged(document):
        needs.append(
            Needs(sources=(str(folder.resolve()) + (f"[{','.join(sorted(chosen.extras))}]" if chosen.extras else ""),))
        )
    spares = {f"--group {name}": lists.get(_GROUP + name, []) for name in groups if name not in chosen.groups}
    spares |= {f"--extra {name}": lists[_EXTRA + name] for name in extras if name not in chosen.extras}
    return Project(Needs.join(needs), tuple(direct), project.requires_python(document), chosen, spares)
