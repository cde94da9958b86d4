"""Whom a connection trusts, as the settings of uv and pip have it."""

import contextlib
import functools
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from vbisect.errors import MachineError
from vbisect.index.indexes import Connection


class Adapter(HTTPAdapter):
    def __init__(self, connection: Connection, **options: Any) -> None:
        super().__init__(**options)
        self._context = functools.cache(functools.partial(_context, connection))
        self._insecure = [urlsplit(host if "://" in host else f"//{host}") for host in connection.insecure_hosts]

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        url = urlsplit(request.url or "")
        if url.scheme != "https":
            return host, {}
        is_checked = not any(
            each.hostname in (url.hostname, "*") and each.port in (url.port or 443, None) for each in self._insecure
        )
        return host, {
            "ssl_context": self._context(is_checked),
            "cert_reqs": "CERT_REQUIRED" if is_checked else "CERT_NONE",
        }

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The context has it all; this would load a bundle again for each connection."""


def _context(connection: Connection, is_checked: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if connection.trusts_system:
        context.load_default_certs()
        context.load_verify_locations(requests.utils.DEFAULT_CA_BUNDLE_PATH)
    for path in map(Path, connection.authorities):
        is_hashed = path.is_dir() and any(path.glob("*.0"))
        if is_hashed:
            context.load_verify_locations(capath=path)
        for file in [] if is_hashed else path.iterdir() if path.is_dir() else [path]:
            with contextlib.suppress(OSError):  # as in uv, what is missing or no certificate is passed over
                context.load_verify_locations(file)
    try:
        if connection.client_certificate:
            context.load_cert_chain(connection.client_certificate)
    except OSError as error:
        hint = "SSL_CLIENT_CERT names a PEM file with the certificate and its key"
        raise MachineError(f"cannot load {connection.client_certificate}: {error}", hint) from None
    if not is_checked:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
