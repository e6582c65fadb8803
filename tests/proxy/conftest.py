import os

import pytest
from support.proxied import Proxied


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a proxy, which reads the environment as it is then."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    started = []

    def start(**keys):
        started.append(Proxied(tmp_path, **keys))
        return started[-1]

    yield start
    for each in started:
        each.proxy.close()
