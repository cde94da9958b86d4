import tomllib

from tests.support.project import PYTHON


def test_a_report_becomes_a_matrix_that_runs(index, project):
    index.series("lib", "..AA")
    index.publish("beta", "3.0b3")
    index.series("helper", "..")
    report = f"On Ubuntu 22.04 with Python {PYTHON}, Lib 3.0 and beta 3.03b die; ghost 1.0 too.\n\nhelper==1.0\n"

    drafted = project.vbisect("init", stdin=report)

    matrix = tomllib.loads(drafted.stdout)
    assert (matrix["known-bad"], matrix["with"]) == ({"lib": "3.0", "beta": "3.0b3"}, ["helper==1.0"])
    assert "`beta 3.03b` means 3.0b3" in drafted.stderr and "ignored `ghost`" in drafted.stderr
    assert set(index.requests) == {f"/simple/{name}/" for name in ("lib", "beta", "ghost", "helper")}
    project.set_up()
    project.write("matrix.toml", drafted.stdout)
    assert project.run().turns == [("breaks", "2.0", "3.0")]


def test_of_a_whole_environment_only_what_the_traceback_names_is_looked_up(index, project):
    index.series("lib", "..")
    freeze = "".join(f"private{number}==1.0\n" for number in range(50))
    project.write("report.txt", f'{freeze}lib==2.0\n  File "/x/site-packages/lib/a.py", line 3')

    drafted = project.vbisect("init", "report.txt")

    assert tomllib.loads(drafted.stdout)["packages"] == {"lib": ">=1.0,<=2.0"}
    assert index.requests == ["/simple/lib/"]


def test_with_no_report_there_is_a_starter(project):
    assert "packages" in tomllib.loads(project.vbisect("init").stdout)
    assert project.vbisect("init", stdin="It crashes.").code == 2
