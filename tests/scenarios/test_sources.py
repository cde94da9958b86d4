"""A cell gets the project's own packages, as with uv. The index has a stranger's package under each of their names."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support import wheels
from tests.support.index import Index, date_of
from tests.support.project import PYTHON
from tests.support.repository import Repository

GOOD = date_of(15)
OURS = "OURS = True"
REPRO = "import corp, lib\nassert corp.OURS"
WORKSPACE = "[tool.uv.workspace]\nmembers = ['packages/*']\n"
PATH = "[tool.uv.sources]\ncorp = { path = 'vendor/corp' }\n"


@pytest.fixture(autouse=True)
def strangers(index, project):
    index.series("lib", ".A")
    project.write("repro.py", REPRO)
    for name in ("corp", "inner"):
        index.publish(name, "9.0", "raise SystemExit('a stranger ran')")
    yield
    assert [path for path in index.requests if path.startswith(("/files/corp-9", "/files/inner-9"))] == []


@pytest.fixture
def private():
    private = Index()
    private.publish("corp", "1.0", OURS)
    yield private
    private.close()


def about(name, requires=(), rest=""):
    head = f"[project]\nname = '{name}'\nversion = '1.0'\nrequires-python = '>={PYTHON}'\n"
    return f"{head}dependencies = {list(requires)!r}\n{rest}"


def package(project, folder, name, requires=(), rest="", code=OURS):
    files = wheels.source_tree(name, "1.0", code, requires=requires)
    files["pyproject.toml"] += about(name, requires, rest)
    for path, text in files.items():
        project.write(f"{folder}/{path}", text)
    return project.folder / folder


def uv(project, *arguments):
    variables = project.variables | {"UV_CACHE_DIR": str(project.root / "uv"), "UV_PYTHON": sys.executable}
    done = subprocess.run(
        [find_uv_bin(), *arguments], cwd=project.folder, env=variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def blame(project, *arguments, good=GOOD, **options):
    return project.json("blame", "-p", PYTHON, "--good", good, *arguments, "repro.py", **options)


def culprits(result):
    return [(each["name"], each["after"]) for each in result.report["culprits"]]


def lock_twice(project):
    uv(project, "lock", "-P", "lib==1.0")
    Repository(project.folder).commit("good")
    uv(project, "lock", "-P", "lib")


def source_of_kind(kind, project, private):
    """Returns the entry of [tool.uv.sources] for a corp that it makes."""
    if kind in ("wheel", "sdist"):
        name, content = getattr(wheels, kind)("corp", "1.0", OURS)
        project.write(f"vendor/{name}", content)
        return f"{{ path = 'vendor/{name}' }}"
    if kind == "url":
        return f"{{ url = '{private.url.removesuffix('simple')}files/{next(iter(private.files))}' }}"
    if kind in ("tag", "branch", "rev"):
        repository = Repository(package(project, "../remote/python", "corp").parent)
        commit = repository.commit("ours")
        repository.git("tag", "the-tag")
        repository.git("branch", "the-branch")
        repository.commit("later", {"python/corp.py": "OURS = False"})
        reference = commit if kind == "rev" else f"the-{kind}"
        return f"{{ git = '{repository.path.resolve().as_uri()}', {kind} = '{reference}', subdirectory = 'python' }}"
    package(project, "vendor/corp", "corp")
    if kind == "markers":
        old = """{ path = 'vendor/gone', marker = "python_version < '3'" }"""
        return f"""[{old}, {{ path = 'vendor/corp', marker = "python_version >= '3'" }}]"""
    return "{ path = 'vendor/corp', editable = true }"


@pytest.mark.parametrize("kind", ["folder", "wheel", "sdist", "url", "tag", "branch", "rev", "markers"])
def test_each_kind_of_source(project, private, kind):
    sources = f"[tool.uv.sources]\nCorp = {source_of_kind(kind, project, private)}"
    project.write("pyproject.toml", about("app", ["corp", "lib"], sources))

    assert culprits(blame(project)) == [("lib", "2.0")]


def test_where_a_sources_marker_does_not_hold_the_index_is_meant(project):
    sources = """[tool.uv.sources]\nlib = { path = 'gone', marker = "python_version < '3' or os_name == 'java'" }"""
    project.write("pyproject.toml", about("app", ["lib"], sources))
    project.write("repro.py", "import lib")

    assert culprits(blame(project)) == [("lib", "2.0")]


@pytest.mark.parametrize(("table", "key"), [("project.optional-dependencies", "extra"), ("dependency-groups", "group")])
def test_a_source_for_one_extra_or_group(project, table, key):
    package(project, "vendor/corp", "corp")
    listed = f"[{{ path = 'vendor/corp', {key} = 'a' }}, {{ path = 'gone', {key} = 'b' }}]"
    rest = f"[{table}]\na = ['corp']\nb = ['corp']\n[tool.uv.sources]\ncorp = {listed}"
    project.write("pyproject.toml", about("app", ["lib"], rest))

    assert culprits(blame(project, f"--{key}", "a")) == [("lib", "2.0")]


@pytest.mark.parametrize("good", [GOOD, "HEAD"])
@pytest.mark.parametrize("start", [".", "packages/app"])
@pytest.mark.lengthy
def test_members_and_their_own_sources(project, good, start):
    """`middle` is not built, and corp asks for a version of `inner` that its source does not have."""
    inner = "[tool.uv.sources]\ninner = { path = '../../vendor/inner' }"
    package(project, "vendor/inner", "inner", ["lib"])
    package(project, "packages/corp", "corp", ["inner>=5"], inner, "from inner import OURS")
    package(project, "packages/app", "app", ["middle"])
    project.write("packages/middle/pyproject.toml", about("middle", ["corp"], "[tool.uv]\npackage = false"))
    sources = "[tool.uv.sources]\ncorp = { workspace = true }\nmiddle = { workspace = true }"
    project.write("pyproject.toml", WORKSPACE + sources)
    project.write(f"{start}/repro.py", REPRO)
    lock_twice(project)

    result = blame(project, good=good, cwd=project.folder / start)

    assert culprits(result) == [("lib", "2.0")]


def test_a_repository_brings_its_workspace_from_the_same_commit(project):
    package(project, "../remote/packages/inner", "inner")
    sources = "[tool.uv.sources]\ninner = { workspace = true }"
    remote = Repository(package(project, "../remote", "corp", ["inner"], WORKSPACE + sources, "from inner import OURS"))
    good = remote.commit("good")
    remote.commit("harmless")
    bad = remote.commit("bad", {"packages/inner/inner.py": "OURS = False"})
    project.write("repro.py", "import corp\nassert corp.OURS")

    result = project.json("commits", "--repo", remote.path, "-p", PYTHON, "--good", good, "--bad", "HEAD", "repro.py")

    assert culprits(result) == [("corp", bad)]


@pytest.mark.parametrize("flags", [("-r", "pyproject.toml"), ("-e", "."), ("-r", "lines.txt")])
def test_other_ways_to_name_the_project(project, flags):
    package(project, "vendor/corp", "corp")
    package(project, ".", "app", ["corp", "lib"], PATH)
    project.write("lines.txt", "-e .")

    assert culprits(blame(project, *flags)) == [("lib", "2.0")]


def test_a_folder_in_with_brings_its_sources_and_their_indexes(project, private):
    tie = f"[tool.uv.sources]\ncorp = {{ index = 'ours' }}\n[[tool.uv.index]]\nname = 'ours'\nurl = '{private.url}'"
    package(project, "app/inner", "inner", ["corp"], tie)
    package(project, "app", "app", ["inner"], "[tool.uv.sources]\ninner = { path = 'inner' }")

    assert project.json("run", "-p", PYTHON, "-P", "lib", "--with", "./app", "repro.py").picture == ".F"


def test_a_member_gets_the_index_that_the_root_ties_to(project, private):
    tie = f"[tool.uv.sources]\ncorp = {{ index = 'ours' }}\n[[tool.uv.index]]\nname = 'ours'\nurl = '{private.url}'"
    project.write("pyproject.toml", f"{WORKSPACE}{tie}\nexplicit = true")
    member = project.write("packages/app/pyproject.toml", about("app")).parent
    project.write("packages/app/repro.py", REPRO)

    assert project.json("run", "-p", PYTHON, "-P", "lib", "--with", "corp", "repro.py", cwd=member).picture == ".F"


@pytest.mark.parametrize("kind", ["tied", "ranked", "path"])
def test_a_scripts_header(project, private, kind):
    package(project, "vendor/corp", "corp")
    ranked = f"[[tool.uv.index]]\nname = 'ours'\nurl = '{private.url}'\n"
    tied = f"{ranked}explicit = true\n[tool.uv.sources]\ncorp = {{ index = 'ours' }}"
    lines = [
        "/// script",
        "dependencies = ['corp']",
        *{"tied": tied, "ranked": ranked, "path": PATH}[kind].splitlines(),
    ]
    project.write("repro.py", "".join(f"# {line}\n" for line in [*lines, "///"]) + REPRO)

    assert project.json("run", "-p", PYTHON, "-P", "lib", "repro.py").picture == ".F"


@pytest.mark.parametrize("written", ["corp", "corp @ file:///in/the/builds/copy"])
def test_poetrys_path_dependency(project, written):
    package(project, "vendor/corp", "corp")
    files = wheels.source_tree("app", "1.0", requires=[written, "lib"])
    files["pyproject.toml"] += "[tool.poetry.dependencies]\nlib = '*'\ncorp = { path = 'vendor/corp', python = '^3.8' }"
    for path, text in files.items():
        project.write(path, text)

    assert culprits(blame(project)) == [("lib", "2.0")]


@pytest.mark.parametrize("route", ["a dependency", "a source release", "a requirements file", "with"])
def test_no_other_route_leads_to_the_index(index, project, route):
    index.publish("plugin", "1.0", requires=["corp"])
    index.publish_source("unbuilt", "1.0", requires=["corp"])
    package(project, "packages/corp", "corp")
    needed = {"a dependency": ["plugin"], "a source release": ["unbuilt"]}.get(route, [])
    project.write("pyproject.toml", about("app", ["lib", *needed], WORKSPACE))
    project.write("lines.txt", "corp==9.0\nlib")

    if route == "with":
        result = project.json("run", "-p", PYTHON, "-P", "lib", "--with", "corp", "repro.py")
    else:
        result = blame(project, *(["-r", "lines.txt"] if route == "a requirements file" else []))

    assert result.code == 2 and "`corp` is a member of the workspace" in result.stderr
    assert f"--with {os.path.join('.', 'packages', 'corp')}" in " ".join(result.stderr.split())


def test_an_axis_is_taken_from_the_index_on_purpose(project):
    package(project, "vendor/lib", "lib")
    project.write("pyproject.toml", about("app", ["lib"], "[tool.uv.sources]\nlib = { path = 'vendor/lib' }"))
    project.write("repro.py", "import lib")

    assert (
        project.json("run", "-p", PYTHON, "-P", "lib", "--requirements", "pyproject.toml", "repro.py").picture == ".F"
    )


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{ workspace = true }", "no member of that name"),
        ("{ path = 'gone' }", "there is nothing at"),
        ("{ git = 'file:///gone', lfs = true }", "`lfs`"),
        ("'vendor/corp'", "is not a table"),
        ("{ path = '.', marker = 'linux' }", "is not a marker"),
    ],
)
def test_a_source_that_cannot_be_followed_is_refused(project, entry, cause):
    project.write("pyproject.toml", about("app", ["corp", "lib"], f"[tool.uv.sources]\ncorp = {entry}"))

    result = blame(project)

    assert result.code == 2 and cause in " ".join(result.stderr.split())


def test_a_build_tool_with_a_source_is_refused(project):
    for path, text in wheels.source_tree("app", "1.0", build_requires=["corp"]).items():
        project.write(path, text + PATH if path == "pyproject.toml" else text)

    result = blame(project)

    assert result.code == 2 and "its build needs `corp`" in result.stderr


def test_a_constraint_keeps_a_release_out(index, project):
    index.series("other", ".B")
    project.write("pyproject.toml", about("app", ["lib", "other"], "[tool.uv]\nconstraint-dependencies = ['other<2']"))
    project.write("repro.py", "import other, lib")

    result = blame(project)

    assert culprits(result) == [("lib", "2.0")] and "does not apply" not in result.stderr


@pytest.mark.parametrize("good", [GOOD, "HEAD"])
def test_overrides_and_exclusions(index, project, good):
    index.publish("strict", "1.0", requires=["lib<1", "corp"])
    settings = "[tool.uv]\noverride-dependencies = ['lib>=1']\nexclude-dependencies = ['corp']"
    project.write("pyproject.toml", about("app", ["strict", "lib<0.5"], settings))
    project.write("repro.py", "import lib")
    uv(project, "lock", "--exclude-newer", GOOD)
    Repository(project.folder).commit("good")
    uv(project, "lock", "--upgrade")

    result = blame(project, good=good)

    assert culprits(result) == [("lib", "2.0")]
    assert {trial["outcome"] for trial in result.report["trials"]} == {"pass"}


def test_bounds_claims_nothing_of_what_has_no_floor_to_test(index, project):
    for name in ("fine", "forced", "held"):
        index.series(name, "..")
    package(project, "vendor/corp", "corp")
    settings = "[tool.uv]\noverride-dependencies = ['forced==2']\nconstraint-dependencies = ['held>=2']\n"
    project.write("pyproject.toml", about("app", ["corp>=0.1", "fine>=1", "forced>=1", "held>=1"], settings + PATH))
    project.write("repro.py", "import corp\nassert corp.OURS")

    report = project.json("bounds", "-p", PYTHON, "repro.py").report

    assert [(row["name"], row["holds"]) for row in report["bounds"]] == [("fine", True)]
    assert all(name in " ".join(report["notes"]) for name in ("corp", "forced", "held"))


def test_a_pin_is_tested_with_the_projects_sources(project):
    package(project, "vendor/corp", "corp")
    file = project.write("pyproject.toml", about("app", ["corp", "lib"], PATH))
    project.write("repro.py", "import lib")

    result = project.json("pin", "-p", PYTHON, "-P", "lib", "--file", "pyproject.toml", "--write", "repro.py")

    assert result.code == 0 and "lib<2.0" in file.read_text()


def test_a_candidate_fix_brings_its_sources(project):
    package(project, "fix/vendor/corp", "corp")
    package(project, "fix", "lib", ["corp"], PATH, "from corp import OURS")
    project.write("repro.py", "import lib")

    result = project.json("verify", "-p", PYTHON, "-P", "lib", "--fix", "fix", "repro.py")

    assert result.report["verification"]["verdict"] == "fixed"


def test_a_local_candidate_is_not_compared_with_a_stranger(project):
    package(project, "vendor/corp", "corp")
    project.write("pyproject.toml", about("app", ["corp"], PATH))

    result = project.json("verify", "-p", PYTHON, "--fix", "vendor/corp", "repro.py")

    assert result.code == 2 and "-P corp" in result.stderr


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml", "requirements.txt"])
def test_a_local_package_of_a_named_lock(index, project, name):
    index.publish("plugin", "1.0", requires=["corp"])
    package(project, "vendor/corp", "corp")
    file = project.write(
        "pyproject.toml", about("app", ["corp", "lib", "plugin"], PATH.replace(" }", ", editable = true }"))
    )
    for side, version in (("good", "1.0"), ("bad", "2.0")):
        uv(project, "lock", "-P", f"lib=={version}")
        text = (project.folder / name).read_text() if name == "uv.lock" else uv(project, "export", "--format", name)
        project.write(f"{side}.{name}", text)
    file.unlink()

    result = blame(project, "--bad", f"bad.{name}", good=f"good.{name}")

    if name == "requirements.txt":
        assert result.code == 2 and "`corp` is local" in result.stderr
        result = blame(project, "--bad", f"bad.{name}", "-e", "vendor/corp", good=f"good.{name}")
    assert culprits(result) == [("lib", "2.0")]


def test_an_editable_line_with_no_name_may_be_what_is_lacking(index, project):
    index.publish("plugin", "1.0", requires=["corp"])
    for version in ("1.0", "2.0"):
        project.write(f"{version}.txt", f"-e /of/another/machine\nplugin==1.0\nlib=={version}")

    result = blame(project, "--bad", "2.0.txt", good="1.0.txt")

    assert result.code == 2 and "-e /of/another/machine" in " ".join(result.stderr.split())


def test_a_tool_beside_a_lock_gets_the_local_package(index, project):
    index.publish("plugin", "1.0", requires=["corp"])
    package(project, "vendor/corp", "corp")
    project.write("pyproject.toml", about("app", ["corp", "lib"], PATH))
    lock_twice(project)

    assert culprits(blame(project, "--with", "plugin", good="HEAD")) == [("lib", "2.0")]


def test_an_environment_with_a_package_from_a_folder_and_a_leftover_of_pip(project):
    package(project, "vendor/corp", "corp")
    for version in ("1.0", "2.0"):
        uv(project, "venv", f"../{version}")
        uv(project, "pip", "install", "--python", f"../{version}", "./vendor/corp", f"lib=={version}")
    (next(project.root.glob("2.0/**/site-packages")) / "~ib-1.0.dist-info").mkdir()

    assert culprits(blame(project, "--bad", "../2.0", good="../1.0")) == [("lib", "2.0")]
