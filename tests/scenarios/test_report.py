import json

import jsonschema
import pytest
from msgspec.structs import replace

import vbisect
from tests.support.findings import findings_for
from tests.support.grids import drawn
from tests.support.project import ROOT

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


def test_the_published_schema_is_current(project):
    assert json.loads(project.vbisect("report", "--schema").stdout) == SCHEMA


def test_a_stored_report_renders_alike_with_no_cache_or_index(index, project):
    headers = ["Project-URL: Changelog, https://example.invalid/news"]
    index.series("lib", ".A", headers=headers)
    project.set_up(repro="import os; print(os.path.expanduser('~/private')); import lib")
    project.run("-o", "a.json", "-o", "a.md", "-o", "out/a.html", "-o", "a.txt")
    index.requests.clear()

    for name, format in [("a.md", "markdown"), ("out/a.html", "html"), ("a.txt", "table"), ("a.json", "json")]:
        again = project.vbisect("report", "a.json", "--format", format, env={"VBISECT_CACHE_DIR": "/nowhere/at/all"})
        assert again.stdout == (project.folder / name).read_text()
    assert index.requests == []
    markdown = (project.folder / "a.md").read_text()
    assert "~/private" in markdown and "(<https://example.invalid/news>)" in markdown


def test_reports_merge_with_the_platform_as_an_axis(project):
    linux = replace(findings_for(drawn("...A")), advice=(("b<1.0.3",),))
    mac = replace(findings_for(drawn("..AA."), platform="macOS arm64"), advice=(("b<1.0.2",),))
    for name, findings in [("linux.json", linux), ("mac.json", mac)]:
        project.write(name, vbisect.render(findings, "json"))

    merged = project.json("report", "linux.json", "mac.json")

    assert merged.report["axes"]["platform"] == ["Linux x86_64", "macOS arm64"]
    assert merged.picture == "...F_..FF."
    assert merged.report["advice"] == [["b<1.0.2"]]
    assert ("breaks", "Linux x86_64", "macOS arm64") in merged.turns
    assert "with platform macOS arm64" in project.vbisect("report", "linux.json", "mac.json").words


def test_the_order_of_keys_does_not_matter(project):
    findings = findings_for(drawn("..A", "..."))
    report = json.loads(vbisect.render(findings, "json"))
    for cell in report["cells"]:
        cell["versions"] = dict(reversed(cell["versions"].items()))
    project.write("a.json", json.dumps(report | {"cells": report["cells"][::-1]}))

    assert project.vbisect("report", "a.json").stdout == vbisect.render(findings)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"schema": 2}, "newer vbisect"), ({"cells": []}, "do not fit"), ({"axes": 3}, "not a vbisect report")],
)
def test_a_report_that_cannot_be_trusted_is_refused(project, change, cause):
    report = json.loads(vbisect.render(findings_for(drawn(".A")), "json"))
    project.write("a.json", json.dumps(report | change))

    result = project.vbisect("report", "a.json")

    assert result.code == 2 and cause in result.stderr


def test_the_schema_rejects_a_report_without_its_cells():
    report = json.loads(vbisect.render(findings_for(drawn(".A")), "json"))
    del report["cells"]

    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, SCHEMA)
