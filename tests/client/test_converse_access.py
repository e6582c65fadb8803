"""Bedrock's regions, bearer tokens and signatures."""

import hashlib
import hmac
import json
import logging
import os
import sys
from urllib.parse import quote

import pytest
from support.apps import printed
from support.bedrock import MODEL, address, response, write_suite
from support.endpoint import Raw

from misroute.apis.credentials import Secrets
from misroute.client.endpoint import resolve_endpoint
from misroute.core.errors import Location
from misroute.suites.models import read_settings

SESSION_TOKEN = "session/token+of=the-tests"
BEARER_TOKEN = "bearer-token-of-the-tests"


@pytest.fixture
def at_usual_address(project, endpoint, monkeypatch):
    """A suite without `base_url`, whose usual address is the scripted one."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", address(endpoint))
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    monkeypatch.setenv("AWS_SESSION_TOKEN", SESSION_TOKEN)
    endpoint.script = response({"text": "Hi."})
    write_suite(project, base_url=None)


def signature_of(request, names, scope):
    """Works out Signature Version 4 from what arrived, as AWS does, and without botocore."""
    body = json.dumps(request.body, ensure_ascii=False, separators=(",", ":")).encode()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = ["POST", quote(request.path), "", headers, names, hashlib.sha256(body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = ("AWS4" + os.environ["AWS_SECRET_ACCESS_KEY"]).encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, digest])
    return hmac.digest(key, text.encode(), "sha256").hex()


@pytest.mark.usefixtures("at_usual_address")
def test_the_signature_is_right_and_replay_needs_nothing(project, endpoint, monkeypatch):
    profile = "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/a1b2"
    write_suite(project, [{"prompt": "你好", "expect": "no_tool"}], base_url=None, model=profile)
    project.record().assert_outcomes(passed=1)
    [request] = endpoint.requests
    assert request.path == f"/model/{profile.replace(':', '%3A').replace('/', '%2F')}/converse"
    scope = f"{request.headers['x-amz-date'][:8]}/eu-west-3/bedrock/aws4_request"
    names = "content-type;host;x-amz-date;x-amz-security-token"
    assert request.headers["authorization"] == (
        f"AWS4-HMAC-SHA256 Credential=AKIDOFTHETESTS/{scope}, SignedHeaders={names}, "
        f"Signature={signature_of(request, names, scope)}"
    )
    assert request.headers["x-amz-security-token"] == SESSION_TOKEN

    for name in ("AWS_REGION", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name)
    monkeypatch.setitem(sys.modules, "botocore", None)
    project.run().assert_outcomes(passed=1)


@pytest.mark.usefixtures("at_usual_address")
@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize("token", ["", BEARER_TOKEN])
def test_no_secret_is_kept_or_logged(project, endpoint, monkeypatch, caplog, status, token):
    def echo(request):
        seen = f"{request.headers['authorization']} {request.headers.get('x-amz-security-token')}"
        return Raw(response({"text": seen}).body | {"message": seen}, status)

    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", token)
    endpoint.script = echo
    caplog.set_level(logging.DEBUG)
    output = printed(project.record("--showlocals", "--log-level=DEBUG"))
    kept = output + caplog.text + b"".join(project.files(".").values()).decode(errors="replace")
    sent = endpoint.requests[0].headers["authorization"]
    assert (sent == f"Bearer {BEARER_TOKEN}") == bool(token)
    assert ("${AWS_BEARER_TOKEN_BEDROCK}" if token else "[redacted]") in kept
    for secret in (sent[-20:], SESSION_TOKEN, "AKIDOFTHETESTS", "secret/of+the/tests"):
        assert secret not in kept
    assert ("The request was signed" in output) == (status == 403 and not token)


@pytest.mark.usefixtures("at_usual_address")
def test_another_host_gets_only_a_key_that_is_named(project, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", BEARER_TOKEN)
    write_suite(project)
    project.record().assert_outcomes(passed=1)
    write_suite(project, api_key_env="AWS_BEARER_TOKEN_BEDROCK", model="another")
    project.record().assert_outcomes(passed=1)
    plain, named = endpoint.requests
    assert not plain.headers.keys() & {"authorization", "x-amz-security-token"}
    assert named.headers["authorization"] == f"Bearer {BEARER_TOKEN}"


@pytest.mark.usefixtures("at_usual_address")
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_REGION": ""}, "no AWS region is set"),
        ({"AWS_REGION": "Paris"}, "no name like `us-east-1`"),
        ({"AWS_ACCESS_KEY_ID": ""}, "AWS_BEARER_TOKEN_BEDROCK is not set, and AWS has no cred"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "AWS's credentials can't be read"),
        ({"AWS_PROFILE": "nobody"}, "(nobody) could not be found"),
        ({}, "pip install 'misroute[bedrock]'"),
    ],
)
def test_what_is_missing_is_named(project, endpoint, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    if not variables:
        monkeypatch.setitem(sys.modules, "botocore.session", None)
    assert message in printed(project.record())
    assert not endpoint.requests


def resolved(tmp_path, **settings):
    """Returns where requests would go. None is sent."""
    model = read_settings({"model": MODEL, "api": "converse", **settings}, Location(tmp_path))
    return resolve_endpoint(model, Secrets())


def test_the_region_is_that_of_the_variables_or_else_the_profile(tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
    (tmp_path / "config").write_text("[default]\nregion = ap-south-1\n")
    for variable, value, region in [
        ("AWS_CONFIG_FILE", str(tmp_path / "config"), "ap-south-1"),
        ("AWS_DEFAULT_REGION", "eu-west-1", "eu-west-1"),
        ("AWS_REGION", "us-gov-west-1", "us-gov-west-1"),
    ]:
        monkeypatch.setenv(variable, value)
        assert resolved(tmp_path).base_url == f"https://bedrock-runtime.{region}.amazonaws.com"


@pytest.mark.parametrize(
    ("url", "region"),
    [
        ("https://bedrock-runtime.eu-north-1.amazonaws.com/", "eu-north-1"),
        ("https://bedrock-runtime.${AWS_REGION}.amazonaws.com", "us-west-2"),
        ("https://bedrock-runtime-fips.us-east-2.amazonaws.com", "us-east-2"),
        ("https://vpce-0a-b1.bedrock-runtime.eu-west-1.vpce.amazonaws.com", "eu-west-1"),
        ("http://bedrock-runtime.eu-north-1.amazonaws.com", None),
        ("https://bedrock-runtime.eu-north-1.amazonaws.com.example", None),
    ],
)
def test_only_bedrocks_own_addresses_are_signed_for(tmp_path, monkeypatch, url, region):
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    sign = resolved(tmp_path, base_url=url).sign
    if region is None:
        assert sign is None
    else:
        assert f"/{region}/bedrock/" in sign("http://127.0.0.1/", b"{}")["Authorization"]
