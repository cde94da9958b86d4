"""From a report's text to its packages, their versions, and what it says of each."""

from pathlib import Path

import pytest

from vbisect.triage.reading.bug_report import read_bug_report

SAMPLES = Path(__file__).parents[1] / "data/reports"


@pytest.mark.parametrize(
    ("text", "python", "packages"),
    [
        ("columns.txt", "3.9", {"onnxruntime": "1.14.1", "onnxsim": "0.4.19", "onnx": "1.12.0 1.13.0 1.13.1"}),
        ("conda-list.txt", "3.7.7", {"coremltools": "4.0b1"}),
        ("misspelt.txt", "3.6.7", {"coremltools": "3.03b"}),
        ("one-line.txt", "2.7.12", {"mxnet": "1.3.0.post0", "onnx": "1.3.0"}),
        ("prose.txt", "3.9", {"onnxsim": "0.4.10", "onnx": "1.13 1.12"}),
        ("Name: Flask\nVersion: 2.2.2\nC:\\Python310\\lib\\os.py", "3.10", {"flask": "2.2.2"}),
        ("- **Python version**: 3.12.1\n- `torch` version: 2.1.0+cu118", "3.12.1", {"torch": "2.1.0+cu118"}),
        (
            "Upgraded to 2.0 on Ubuntu 22.04. Successfully installed typing_extensions-4.5.0",
            "",
            {"typing-extensions": "4.5.0"},
        ),
        (
            "| Package | Version |\n| numpy | 1.24.0 |\n  - scipy=1.9.3=py39h_0",
            "",
            {"numpy": "1.24.0", "scipy": "1.9.3"},
        ),
    ],
)
def test_names_and_versions(text, python, packages):
    if text.endswith(".txt"):
        text = (SAMPLES / text).read_text()

    report = read_bug_report(text)

    assert report.python == python
    assert {name: " ".join(mention.versions) for name, mention in report.packages.items()} == packages


def test_what_works_is_told_from_what_does_not():
    report = read_bug_report("It works with lib 1.0, but lib 2.0 does not work")

    assert report.packages["lib"].versions == {"1.0": True, "2.0": False}


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("We went from lib 1.0 to 2.0", "lib 1.0 good, lib 2.0 bad"),
        ("Downgrading lib from 2.0 to 1.0 helps", "lib 2.0 bad, lib 1.0 good"),
        ("Since version 0.28.0 it is no longer merged", " 0.28.0 since"),
        ("lib 0.8 - ValueError: could not convert", "lib 0.8 bad"),
        ("It does not raise in lib 1.0, but it does not strip in 2.0", "lib 1.0 good,  2.0 bad"),
        ("I am unable to reproduce it with lib 1.0", "lib 1.0 good"),
        ("It is a regression from lib 1.0", "lib 1.0 good"),
        ("It happens in lib 2.0 but not in lib 1.0", "lib 2.0 , lib 1.0 good"),
        ("It works in lib 1.0 but not in lib 2.0", "lib 1.0 good, lib 2.0 bad"),
        ("```\nimport lib\n<Lib [2014-10-27]>\n```", ""),
        ("This was fixed in lib 2.0", "lib 2.0 until"),
        ("Title\n- [x] lib version: 2.0\n- [x] I have tried 3.0", "lib 2.0 "),
        ("```\nIn [1]: lib.version.version\nOut[1]: '2.0'\n```", "lib 2.0 "),
        ("with <= v2.3.2, all is well", " 2.3.2 good"),
        ("It got slower from 3.2.0 to 4.0.1", " 3.2.0 good,  4.0.1 bad"),
        ("lib 2.1 is slower than 2.0.7, by 3.5x or 0.2 seconds", "lib 2.1 bad,  2.0.7 good"),
        ("- ONNX version (*e.g. 1.13*): 1.19.0", "onnx 1.19.0 "),
        ("### lib version\n\n```\n1.2\n```\n### Python version\n\n3.12", "lib 1.2 "),
        ("Red Hat 8.1, Ubuntu 22.04 and gcc 9.3.0; see #3.4 and https://a.invalid/1.2.3", ""),
        ("Works:\n```\nlib==1.0\n```\nBroken:\n```\nlib==2.0\n```", "lib 1.0 good, lib 2.0 bad"),
    ],
)
def test_what_is_said_of_each_version(text, claims):
    report = read_bug_report(text)
    named = []
    for mention in report.packages.values():
        named += mention.claims

    assert ", ".join(f"{claim.name} {claim.version} {claim.verdict}" for claim in named + report.bare) == claims


def test_a_hint_in_a_template_is_no_python():
    assert read_bug_report("Python version (if relevant, e.g. 3.9): 3.11.6").python == "3.11.6"
