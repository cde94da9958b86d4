"""vbisect gets what the user's own uv or pip would, from the same place."""

import base64
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading

import pytest
from uv import find_uv_bin

from tests.support import wheels
from tests.support.index import Index, date_of
from tests.support.project import PYTHON

ABOUT = f'[project]\nname = "app"\nversion = "0"\nrequires-python = ">={PYTHON}"\n'


@pytest.fixture
def own(index, project):
    """An index of the user's own. The usual one has a stranger's `lib`, which always passes."""
    own = Index()
    own.series("lib", ".A", requires=["dep"])
    index.series("lib", "...")
    index.series("dep", ".")
    project.set_up()
    yield own
    own.close()


def lock(project, version, settings):
    project.write("pyproject.toml", f'{ABOUT}dependencies = ["lib=={version}"]\n{settings}')
    command = [find_uv_bin(), "lock", "--no-cache", "--python", sys.executable]
    subprocess.run(command, cwd=project.folder, env=project.variables, check=True, capture_output=True)
    return (project.folder / "uv.lock").read_text()


def tie(own):
    source = '[tool.uv.sources]\nlib = { index = "own" }'
    return f'{source}\n[[tool.uv.index]]\nname = "own"\nurl = "{own.url}"\nexplicit = true\n'


def test_a_package_that_is_tied_to_an_index_comes_from_there_alone(index, own, project):
    project.write("pyproject.toml", ABOUT + tie(own))

    assert project.run().picture == ".F"
    assert "/simple/lib/" not in index.requests and "/simple/dep/" not in own.requests


def test_a_lock_leads_to_its_index_with_no_settings_beside_it(own, project):
    for version in ("1.0", "2.0"):
        project.write(f"{version}.lock", lock(project, version, tie(own)))
    (project.folder / "pyproject.toml").unlink()

    result = project.json("blame", "--good", "1.0.lock", "--bad", "2.0.lock", "repro.py")

    assert [(each["name"], each["after"]) for each in result.report["culprits"]] == [("lib", "2.0")]


def test_a_mirror_with_the_same_files_stands_in_for_the_index_of_a_lock(index, own, project):
    for version in ("1.0", "2.0"):
        project.write(f"{version}.lock", lock(project, version, tie(own)))
    (project.folder / "pyproject.toml").unlink()
    index.projects["lib"], own.intercept = own.projects["lib"], lambda handler: handler.answer(500)
    index.files |= own.files

    assert project.json("blame", "--good", "1.0.lock", "--bad", "2.0.lock", "repro.py").picture == ".F"


@pytest.mark.parametrize(("strategy", "picture"), [("first-index", ".F"), ("unsafe-best-match", ".F.")])
def test_uvs_strategies(own, project, strategy, picture):
    settings = f'[[index]]\nurl = "{own.url}"\nignore-error-codes = [403]'
    project.write("uv.toml", f'required-version = "==0.1"\nindex-strategy = "{strategy}"\n{settings}')
    own.intercept = lambda handler: handler.path[8:-1] in ("dep", "setuptools") and handler.answer(403)

    assert project.run().picture == picture


def test_a_flat_index(own, project):
    name, content = wheels.wheel("lib", "7.0")
    project.write(f"wheels/{name}", content)
    project.write("uv.toml", '[[index]]\nurl = "wheels"\nformat = "flat"')

    assert project.run().report["axes"] == {"lib": ["7.0"]}


def test_pips_extra_indexes_and_links_are_merged_and_leave_the_era_on(index, own, project):
    index.publish("dep", "2.0", day=300)
    own.html_only = True
    for name, version in (("lib", "4.0"), ("dep", "3.0")):
        file, content = wheels.wheel(name, version)
        project.write(f"wheels/{file}", content)
    project.set_up(settings="with = ['dep']")
    del project.variables["UV_DEFAULT_INDEX"]
    settings = {"PIP_INDEX_URL": index.url, "PIP_EXTRA_INDEX_URL": own.url, "PIP_FIND_LINKS": "wheels"}

    result = project.run(env=settings | {"UV_NO_CONFIG": "1", "PIP_CONSTRAINT": os.devnull})

    assert (result.picture, result.report["resolve"]) == ("....", "era") and "pip's `constraint`" in result.stderr
    assert [result.packages(at)["dep"] for at in (0, 3)] == ["1.0", "3.0"]


def test_index_lines_in_a_requirements_file(own, project):
    project.write("requirements.txt", "--extra-index-url ${OWN}\ndep\n")

    assert project.run("-r", "requirements.txt", env={"OWN": own.url}).picture == ".F"


def test_blame_by_date_says_when_there_are_no_upload_times(index, own, project):
    index.html_only = True
    project.write("requirements.txt", "lib")

    result = project.vbisect("blame", "-r", "requirements.txt", "--good", date_of(15), "repro.py")

    assert result.code == 3 and "no upload times for lib" in result.stderr


def test_a_requirement_by_url_keeps_its_extras_and_its_marker(own, project):
    file = project.write(
        *wheels.wheel("local", "1.0", requires=['dep; extra == "fast"'], headers=["Provides-Extra: fast"])
    )
    project.write("requirements.txt", f'local[fast] @ {file.as_uri()}\ngone @ file:///gone.whl ; os_name == "other"\n')

    assert {"local", "dep"} <= project.run("-r", "requirements.txt").packages(0).keys()


def needs_login(index, logins):
    """`logins` are by the first step of the path, which is then taken off."""

    def intercept(handler):
        _, step, rest = handler.path.split("/", 2)
        handler.path = f"/{rest}" if step in logins else handler.path
        wanted = logins.get(step) and "Basic " + base64.b64encode(logins[step].encode()).decode()
        return wanted and handler.headers["Authorization"] != wanted and handler.answer(401)

    index.intercept = intercept


def test_two_logins_on_one_host_and_one_of_them_in_a_keyring(index, own, project):
    needs_login(index, {"one": "ann:first-word", "two": "bob:second-word"})
    keyring = project.write("../bin/keyring", '#!/bin/sh\n[ "$3" = bob ] && echo second-word')
    keyring.chmod(0o755)
    one, two = (
        index.url.replace("//", f"//{login}@").replace("/simple", f"/{step}/simple")
        for login, step in (("ann:first-word", "one"), ("bob", "two"))
    )
    settings = {"UV_KEYRING_PROVIDER": "subprocess", "PATH": f"{keyring.parent}:{os.environ['PATH']}"}

    assert project.run("--index", one, "--default-index", two, env=settings).picture == "..."
    assert "/two/simple/setuptools/" in index.requests or PYTHON != "3.11"


def test_links_start_at_the_base_of_a_page(index, own, project):
    page = b'<base href="/files/"><a href="lib-1.0-py2.py3-none-any.whl">lib</a>'
    index.intercept = lambda handler: handler.path == "/simple/lib/" and handler.answer(200, page)

    assert project.run().picture == "."


@pytest.mark.parametrize(
    "setting", ["SSL_CERT_FILE", "SSL_CERT_DIR", "PIP_CERT", "UV_INSECURE_HOST", "PIP_TRUSTED_HOST"]
)
def test_a_private_certificate(project, setting):
    certificate, key = project.write("../trusted/own.pem", ""), project.root / "key.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=own",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(["openssl", *request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    (secure := Index(tls=context)).series("lib", ".")
    project.set_up()
    value = {"SSL_CERT_DIR": certificate.parent}.get(setting, "127.0.0.1" if "HOST" in setting else certificate)

    refused = project.run("--default-index", secure.url)
    trusted = project.run("--default-index", secure.url, env={setting: str(value)})
    secure.close()

    assert (refused.code, trusted.picture) == (4, ".") and "SSL_CERT_FILE" in refused.stderr


def test_a_socks_proxy(index, own, project):
    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            """Whatever is asked for, it leads to the test's index."""
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(512)
                self.request.sendall(answer)
            with socket.create_connection(index._server.server_address) as upstream:
                ends = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(ends), [], [])[0][0]).recv(1 << 16):
                    ends[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        address = f"socks5h://127.0.0.1:{proxy.server_address[1]}"
        result = project.run(
            "--default-index", "http://behind.invalid/simple", env={"http_proxy": address, "no_proxy": ""}
        )
        proxy.shutdown()

    assert result.picture == "..."


def test_offline_it_resolves_from_what_is_cached(index, own, project):
    project.set_up("lib = '*'\ndep = '*'")
    index.series("other", ".")
    project.run()
    index.intercept = lambda handler: handler.answer(500)

    assert project.json("run", "-p", PYTHON, "-P", "lib", "repro.py", "--offline").picture == "..."
    assert project.run("--with", "other", "--offline").code == 4


def test_a_python_that_cannot_be_fetched_is_exit_4_and_leaves_nothing(index, project):
    """The tool that fetches it is the test's own, and fails as a dead network would."""
    failing = "raise OSError('no route')"
    index.publish("py-rattler", "0.30.0", files={"rattler/__init__.py": failing})
    index.series("lib", ".")
    project.set_up(python="'3.4'")

    result = project.run(env={"UV_PYTHON_DOWNLOADS": "automatic"})

    assert result.code == 4 and "no route" in result.stderr and not list(project.cache.glob("*/pythons/*"))
