"""What stands between a request and the server: secrets, proxies, certificates and the SDK."""

import base64
import logging
import os
import socket
import ssl
import traceback
from importlib import util
from pathlib import Path

import openai
import pytest
import trustme
from support.endpoint import Endpoint, Raw

from misroute.apis.request import build_request
from misroute.client import transport
from misroute.client.client import Client
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, Location
from misroute.core.trials import Setup
from misroute.core.vault import Vault
from misroute.suites.models import read_models

CASE = [{"prompt": "a", "expect": "no_tool"}]
SECRETS = {
    "SHOP_KEY": "hush-key-0123456789",
    "IN_PATH": "hush-path-0123",
    "IN_QUERY": "hush+query/0123=",
    "PASSWORD": "hush-password",
    "TEAM": "hush-team-0123",
}
ONLY_HTTPX = pytest.mark.skipif(transport.http.__name__ != "httpx", reason="httpx2 ignores it")
BASIC = base64.b64encode(b"me:hush-password").decode()


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL"):
            monkeypatch.delenv(name)


@pytest.fixture
def secret_model(endpoint, monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    url = endpoint.url.replace("//", "//me:${PASSWORD}@") + "/${IN_PATH}?key=${IN_QUERY}"
    return {"base_url": url, "api_key_env": "SHOP_KEY", "headers": {"x-team": "${TEAM}"}}


@pytest.fixture
def closed_port():
    with socket.socket() as unused:  # bound but not listening, so connections are refused
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.fixture
def tls_endpoint(project):
    """Its certificate is from the authority in `authority.pem`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(project.path / "authority.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = Endpoint(context)
    yield server
    server.close()


def client_and_request(settings, prompt="a"):
    declared = {"main": {"model": "m", "retries": 0, **settings}}
    model = read_models(declared, Location(Path("s.yaml"), 1), Path(), Vault(), has_app=False)[
        "main"
    ]
    request = build_request(
        Setup(model, Catalogue([]), None), [{"role": "user", "content": prompt}], Catalogue([])
    )
    return Client(model, lambda request: None), request


def failure(settings, kind=CaseError):
    client, request = client_and_request(settings)
    with pytest.raises(kind) as raised:
        client.ask(request)
    client.close()
    return raised.value


def with_locals(error):
    """Every frame below the test's own, with its variables, of every chained exception."""
    shown = []
    while error:
        shown.append(repr(error))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code is not failure.__code__:
                shown.append(repr(frame.f_locals))
        error = error.__cause__ or error.__context__
    return "\n".join(shown)


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_no_secret_reaches_a_log(project, endpoint, secret_model, api):
    project.suite(CASE, model=secret_model | {"api": api})
    endpoint.script = lambda seen: Raw(f"{seen.path} {seen.headers}", 401, {"x-was": seen.path})
    flags = ["--log-cli-level=DEBUG", "--log-file=log.txt", "--log-file-level=DEBUG"]
    result = project.record(*flags, "--showlocals", "--full-trace", "--tb=long")
    assert "hush-path" in endpoint.requests[0].path
    log = (project.path / "log.txt").read_text()
    assert "/${IN_PATH}/" in log
    for secret in ("hush", BASIC):
        assert secret not in log + result.stdout.str() + result.stderr.str()


def test_the_applications_own_requests_are_still_logged(endpoint, caplog):
    client, request = client_and_request({"base_url": endpoint.url})
    client.ask(request)
    client.close()
    with caplog.at_level(logging.INFO):
        transport.http.post(f"{endpoint.url}/own/chat/completions", json=request.body)
    assert "/own/chat/completions" in caplog.text


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(RuntimeError, CaseError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_an_exception_inside_the_sdk_carries_no_secret(secret_model, monkeypatch, raised, seen):
    def fail(sdk, path, **arguments):
        try:
            raise ValueError(arguments)
        except ValueError:
            if raised is KeyboardInterrupt:
                raise raised from None
            raise raised(sdk.base_url, arguments) from None

    monkeypatch.setattr(openai.OpenAI, "post", fail)
    shown = with_locals(failure(secret_model, seen))
    assert raised.__name__ in shown
    assert "hush" not in shown


def test_an_address_with_a_bad_port_gets_a_message():
    error = failure({"base_url": "http://me:hush-password@127.0.0.1:port/v1"})
    assert "`base_url` has a host, port or character" in str(error)
    assert "hush" not in with_locals(error)


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("ALL_PROXY", "socks5://me:hush@127.0.0.1:{port}", "socksio"),
        ("all_proxy", "socks4://127.0.0.1:{port}", "not the URL of a proxy"),
        ("HTTPS_PROXY", "http://me:hush@127.0.0.1:hush", "not the URL of a proxy"),
        ("http_proxy", "htp://127.0.0.1:{port}", "not the URL of a proxy"),
        ("HTTP_PROXY", "http://me:hush@127.0.0.1:{port}", "through the proxy"),
        pytest.param("NO_PROXY", "http://127.0.0.1:port", "holds an entry", marks=ONLY_HTTPX),
        pytest.param("SSLKEYLOGFILE", "missing/keys.txt", "names no file", marks=ONLY_HTTPX),
        ("SSL_CERT_FILE", "missing.pem", "names no file"),
        ("SSL_CERT_FILE", ".", "names no file"),
        ("SSL_CERT_FILE", "rubbish.pem", "holds no certificates"),
    ],
)
def test_a_bad_network_variable_is_named(project, closed_port, monkeypatch, variable, value, said):
    if said == "socksio" and util.find_spec("socksio"):
        said = "through the proxy"
    project.write("rubbish.pem", "rubbish")
    scheme = "https" if variable.startswith("SSL") else "http"
    project.suite(CASE, model={"base_url": f"{scheme}://127.0.0.1:{closed_port}/v1"})
    monkeypatch.setenv(variable, value.format(port=closed_port))
    result = project.record()
    result.assert_outcomes(failed=1)
    message = str(project.results()["a"])
    assert variable in message
    assert said in message
    assert "hush" not in result.stdout.str()


@pytest.mark.parametrize("scheme", ["https", "HTTPS"])
def test_a_server_is_asked_only_once_its_authority_is_trusted(
    project, tls_endpoint, monkeypatch, scheme
):
    project.suite(CASE, model={"base_url": tls_endpoint.url.replace("https", scheme)})
    result = project.record()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*For a private authority*SSL_CERT_FILE*"])
    assert not tls_endpoint.requests
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    project.record().assert_outcomes(passed=1)


def test_a_server_without_tls_needs_no_certificates(project, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    project.suite(CASE)
    project.record().assert_outcomes(passed=1)


def test_a_proxy_that_is_bypassed_is_not_blamed(closed_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert "Start the server" in str(failure({"base_url": f"http://127.0.0.1:{closed_port}"}))


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_an_untrusted_certificate_names_the_variable_in_force(monkeypatch, variable):
    monkeypatch.setenv(variable, "somewhere")
    remedy = transport.connection_remedy("https://127.0.0.1", "[SSL: CERTIFICATE_VERIFY_FAILED]")
    assert variable in remedy
    assert "unset" in remedy


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_the_payload_is_sent_byte_for_byte(endpoint, monkeypatch):
    sent = []
    send = transport.http.Client.send

    def note(http_client, outgoing, **options):
        sent.append(outgoing.content)
        return send(http_client, outgoing, **options)

    monkeypatch.setattr(transport.http.Client, "send", note)
    client, request = client_and_request({"base_url": endpoint.url}, "café")
    client.ask(request)
    client.close()
    assert sent == ['{"model":"m","messages":[{"role":"user","content":"café"}]}'.encode()]


@pytest.mark.parametrize("folder", [".", "evals"])
def test_an_unknown_model_is_traced_to_its_line(project, endpoint, monkeypatch, folder):
    project.suite(CASE)
    suite = project.write(
        "evals/shop.eval.yaml",
        f"""
        tools: tools.json
        cases: [../cases/*.yaml]
        models:
          main:
            base_url: {endpoint.url}
            model: gone
        """,
    )
    endpoint.script = Raw({"error": {"code": "model_not_found", "message": "No."}}, 400)
    monkeypatch.chdir(project.path / folder)
    project.pytester.runpytest_inprocess(suite, "--misroute=record", "-p", "no:langsmith_plugin")
    assert "The model is named at evals/shop.eval.yaml:6." in str(project.results()["a"])
