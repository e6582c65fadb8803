"""Finds the proxy or certificate variable that keeps requests from being sent.

No message repeats a proxy's URL, which may hold a password.
"""

import os
import ssl
from collections.abc import Callable
from importlib import util
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from misroute.apis.faults import Fault, FaultKind, lasting


def setup_fault(read_proxy: Callable[[str], object]) -> Fault | None:
    """Returns the fault of a variable with which no HTTP client can be made, if there is one.

    `read_proxy` is the HTTP library's own reader, which raises on a URL that it can't use.
    """
    for scheme in ("all", "https", "http"):
        variable = _variable(f"{scheme}_proxy")
        if variable and (fault := _proxy_fault(variable, read_proxy)):
            return fault
    return _certificate_file_fault() or _key_log_fault() or _no_proxy_fault()


def connection_remedy(base_url: str, error: str) -> str:
    """Returns what to check when no connection could be made."""
    if "certificate" in error.lower():
        return _certificate_remedy()
    url = urlsplit(base_url)
    variable = _variable(f"{url.scheme}_proxy") or _variable("all_proxy")
    exempt = os.environ.get(_variable("no_proxy") or "NO_PROXY", "")
    if variable and not proxy_bypass_environment(url.hostname or "", {"no": exempt}):
        return (
            f"Requests go through the proxy in {variable}. Check that proxy and `base_url`, "
            "or add the server's host to NO_PROXY."
        )
    return "Start the server, or check `base_url` and the network."


def _variable(name: str) -> str | None:
    """Returns the spelling of a proxy variable that is in force: lower case wins."""
    for spelling in (name, name.upper()):
        if os.environ.get(spelling):
            return spelling
    return None


def _proxy_fault(variable: str, read_proxy: Callable[[str], object]) -> Fault | None:
    url = os.environ[variable]
    if "://" not in url:
        url = f"http://{url}"
    try:
        read_proxy(url)
    except Exception:
        remedy = f"Write it as http://HOST:PORT or socks5://HOST:PORT, or unset {variable}."
        return lasting(
            FaultKind.NETWORK, f"{variable} is not the URL of a proxy that can be used", remedy
        )
    if url.lower().startswith("socks") and util.find_spec("socksio") is None:
        remedy = f"Install it (pip install socksio), or unset {variable}."
        return lasting(
            FaultKind.NETWORK,
            f"{variable} names a SOCKS proxy, which needs the package socksio",
            remedy,
        )
    return None


def _certificate_file_fault() -> Fault | None:
    path = os.environ.get("SSL_CERT_FILE")
    if not path:
        return None
    remedy = "Point it at a file of PEM certificates, or unset SSL_CERT_FILE."
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        return lasting(
            FaultKind.NETWORK, "SSL_CERT_FILE names a file that holds no certificates", remedy
        )
    except OSError as error:
        return lasting(
            FaultKind.NETWORK,
            f"SSL_CERT_FILE names no file that can be read: {error.strerror}",
            remedy,
        )
    return None


def _key_log_fault() -> Fault | None:
    if not os.environ.get("SSLKEYLOGFILE"):
        return None
    try:
        ssl.create_default_context()  # which opens that file
    except OSError as error:
        problem = f"SSLKEYLOGFILE names no file that can be written: {error.strerror}"
        return lasting(FaultKind.NETWORK, problem, "Correct it, or unset SSLKEYLOGFILE.")
    return None


def _no_proxy_fault() -> Fault | None:
    """Blames NO_PROXY if it is set, as it is the one variable left that the library reads."""
    variable = _variable("no_proxy")
    if variable is None:
        return None
    remedy = f"Write it as hosts with commas between them, or unset {variable}."
    problem = f"{variable} holds an entry that can't be read"
    return lasting(FaultKind.NETWORK, problem, remedy)


def _certificate_remedy() -> str:
    if os.environ.get("SSL_CERT_FILE"):
        return "Add the server's authority to the file in SSL_CERT_FILE, or unset that variable."
    if os.environ.get("SSL_CERT_DIR"):
        return (
            "SSL_CERT_DIR must name a folder that holds the server's authority, prepared with "
            "`openssl rehash`. Correct it, or unset it."
        )
    return "Check `base_url`. For a private authority, name its certificate in SSL_CERT_FILE."
