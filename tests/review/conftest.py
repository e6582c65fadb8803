import os
import shutil
import signal
import subprocess
import sys

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Served:
    """`misroute review`, as a process in the project's folder."""

    def __init__(self, folder, args):
        command = [sys.executable, "-m", "misroute", "review", "--no-open", *args]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            **pipes,
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), self.process.stderr.read()

    def interrupt(self):
        """Presses Ctrl-C. Returns the rest of its output, and its errors."""
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=60)


@pytest.fixture
def serve(project):
    """Starts the command. It must write nothing to standard error."""
    started = []

    def serve(*args):
        started.append(Served(project.path, args))
        return started[-1]

    yield serve
    for served in started:
        if served.process.returncode is None:
            served.process.kill()
            assert served.process.communicate()[1] == ""


@pytest.fixture(scope="package")
def browser():
    """One for all these tests. It must end with them, as its event loop would hinder others."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=CHROMIUM)
        yield launched
        launched.close()


@pytest.fixture
def review(browser, serve):
    """Starts the command and opens its page, which must load nothing else and raise no error."""
    contexts, problems = [], []

    def review(*args, **settings):
        address = serve(*args).address
        origin = address.rsplit("/", 2)[0]
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(origin) or problems.append(sent.url))
        page.on("console", lambda said: "Security Policy" in said.text and problems.append(said))
        page.goto(address)
        return page

    yield review
    for context in contexts:
        context.close()
    assert problems == []
