import importlib
import os
import pkgutil

import pytest
from support.endpoint import Endpoint
from support.project import Project

import misroute

# pytester forgets the modules that a run imports. These are slow to import, or can't be twice.
for _name in (
    "filelock",
    "genai_prices",
    "jsonschema_rs",
    "multiprocessing.synchronize",  # tqdm's; a second import reads freed memory in Python 3.11
    "pandas",
    "time_machine",
    "trustme",
    "vcr",
):
    importlib.import_module(_name)
# A forgotten module stays an attribute of its package, so its enums would exist twice.
for _module in pkgutil.walk_packages(misroute.__path__, "misroute."):
    if _module.name != "misroute.__main__":
        importlib.import_module(_module.name)
# The SDK's HTTP library, whichever it is, loads its lower half with its first client.
importlib.import_module("openai").DefaultHttpxClient(trust_env=False).close()


@pytest.fixture(autouse=True)
def _no_provider(monkeypatch):
    """No test can reach a provider: there is no key, and the usual addresses are on loopback."""
    for name in list(os.environ):
        if (
            name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "PYTEST_XDIST"))
            or name == "CI"
        ):
            monkeypatch.delenv(name)
    for prefix in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", "http://127.0.0.1:1/v1")


@pytest.fixture(autouse=True)
def _no_aws(monkeypatch):
    """botocore finds dummy keys, and looks for no others in files or at a metadata address."""
    for name in list(os.environ):
        if name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDOFTHETESTS")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret/of+the/tests")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "http://127.0.0.1:1")


@pytest.fixture
def endpoint():
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture
def project(pytester, endpoint, capsys):
    return Project(pytester, endpoint, capsys)
