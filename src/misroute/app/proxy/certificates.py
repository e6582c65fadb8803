"""The certificate authority of one run. Its key is only ever in memory."""

import contextlib
import os
import re
import ssl
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from misroute.core.variables import expand

_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "DENO_CERT",
)
_NODE_VARIABLE = "NODE_EXTRA_CA_CERTS"  # it adds to Node's own authorities
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class Authority:
    def __init__(self, app_variables: Mapping[str, str], cwd: Path) -> None:
        """Writes the files that hold its certificate beside those that are trusted already."""
        import certifi
        import trustme  # not at the top, as only a suite with an application needs it

        self._authority = trustme.CA(organization_name="misroute, for one run")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="misroute-")

        users = []
        for name in (*_BUNDLE_VARIABLES, _NODE_VARIABLE):
            written = expand(app_variables.get(name, ""), lambda name: os.environ.get(name, ""))
            users += [Path(os.environ.get(name, "")), cwd / written]
        system = [Path(ssl.get_default_verify_paths().openssl_cafile), Path(certifi.where())]
        self.bundle = self._write("authorities.pem", [*users, *system])
        self.variables = dict.fromkeys(_BUNDLE_VARIABLES, self.bundle)
        self.variables[_NODE_VARIABLE] = self._write("extra-authorities.pem", users)

    def context_for(self, host: str) -> ssl.SSLContext:
        """Returns what it takes to answer in this host's name."""
        with self._lock:
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_alpn_protocols(["http/1.1", "h2"])
                self._authority.issue_cert(host).configure_cert(context)
                self._contexts[host] = context
            return self._contexts[host]

    def close(self) -> None:
        self._folder.cleanup()

    def _write(self, name: str, sources: Iterable[Path]) -> str:
        certificates = [self._authority.cert_pem.bytes().strip()]
        for source in dict.fromkeys(sources):
            with contextlib.suppress(OSError):
                certificates += _CERTIFICATE.findall(source.read_bytes())
        path = Path(self._folder.name, name)
        path.write_bytes(b"\n".join(dict.fromkeys(certificates)) + b"\n")
        return str(path)
