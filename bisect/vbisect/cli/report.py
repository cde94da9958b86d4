import json
from argparse import Namespace

from vbisect.cli.output import check_outputs, deliver
from vbisect.errors import InputError
from vbisect.formats.report import json_schema, load
from vbisect.reports.merging import merge


def report(arguments: Namespace) -> int:
    if arguments.schema:
        print(json.dumps(json_schema(), indent=1))
        return 0
    if not arguments.reports:
        raise InputError("there is no report to render", "name a JSON file that `-o report.json` wrote")
    check_outputs(arguments)
    deliver(merge([load(path) for path in arguments.reports]), arguments)
    return 0
