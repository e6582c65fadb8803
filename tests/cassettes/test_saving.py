"""Each answer is on disk when it arrives, and pruning touches nothing but misroute's files."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from misroute.cassettes import recordings
from misroute.cassettes.cassette import Cassette
from misroute.cassettes.recordings import Recording, Slot, format_cassette
from misroute.core.answers import Response
from misroute.core.variables import ENVIRONMENT_LOCK

CASE = {"id": "a", "prompt": "1", "expect": "no_tool"}


def recording(text):
    response = Response(200, "application/json", text, "2026-01-01T00:00:00Z", 0.25)
    return Recording("chat", "http://127.0.0.1:1/v1", '{"订单":1}', response, "0" * 16, [])


@pytest.fixture
def writes(monkeypatch):
    """The names of the files that are replaced from here on."""
    names = []
    replace = Path.replace

    def note(path, target):
        names.append(Path(target).name)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", note)
    return names


@pytest.mark.parametrize(("samples", "expected"), [(1, 1), (30, 2)])
def test_a_cassette_is_written_at_most_twice(project, writes, samples, expected):
    project.suite([CASE], samples=samples)
    project.record().assert_outcomes(passed=1)
    assert writes.count("a.json") == expected
    assert os.listdir(project.path / "cassettes/shop/main") == ["a.json"]
    assert len(Cassette("cassettes/shop/main/a.json").recordings) == samples


def test_a_journal_torn_anywhere_loses_only_its_last_answer(tmp_path, writes):
    path, journal = tmp_path / "a.json", tmp_path / "a.journal"
    saved = {Slot(number, 0): recording(f"答\n\u2028\ud800 {number}") for number in range(4)}
    killed = Cassette(str(path))
    for number in range(3):
        killed.save(Slot(number, 0), saved[Slot(number, 0)])
    first, whole = path.read_bytes(), journal.read_bytes()
    for cut in range(whole.rindex(b"\n"), len(whole), 7):
        path.write_bytes(first)
        journal.write_bytes(whole[:cut])
        resumed = Cassette(str(path))
        assert list(resumed.recordings) == [Slot(0, 0), Slot(1, 0)]
        resumed.save(Slot(3, 0), saved[Slot(3, 0)])
        resumed.save(Slot(2, 0), saved[Slot(2, 0)])
        Cassette(str(path)).settle(None)
        assert path.read_bytes() == format_cassette(saved).encode("utf-8", "backslashreplace")
        assert not journal.exists()


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("stop", "left"), [("SIGINT", ["a.json"]), ("SIGKILL", ["a.journal", "a.json"])]
)
def test_the_samples_of_a_stopped_run_are_not_asked_again(project, endpoint, stop, left):
    project.suite([CASE], samples=5)
    hanging, released = threading.Event(), threading.Event()

    def hang_at_the_fourth(request):
        if len(endpoint.requests) == 4:
            hanging.set()
            released.wait(120)
        return "Hello."

    endpoint.script = hang_at_the_fourth
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "evals", "--misroute=record", "--misroute-concurrency=1"],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert hanging.wait(60)
            process.send_signal(getattr(signal, stop))
            process.wait(60)
        finally:
            released.set()
            process.kill()
    assert sorted(os.listdir(project.path / "cassettes/shop/main")) == left
    project.record().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 6
    assert os.listdir(project.path / "cassettes/shop/main") == ["a.json"]


def test_an_answer_is_saved_while_a_users_module_is_being_imported(tmp_path):
    path = tmp_path / "a.json"
    saving = threading.Thread(target=Cassette(str(path)).save, args=(Slot(0, 0), recording("x")))
    with ENVIRONMENT_LOCK:
        saving.start()
        saving.join(30)
        assert Cassette(str(path)).recordings == {Slot(0, 0): recording("x")}


def test_any_failure_to_save_is_the_case_s_error_and_keeps_the_answer(
    project, endpoint, monkeypatch
):
    project.suite([CASE])
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["vcr.serialize"], "serialize", None)
        result = project.record()
    result.stdout.fnmatch_lines(["*can't save cassettes/shop/main/a.json: TypeError*"])
    assert project.outcomes() == {"a": "error"}
    project.run().assert_outcomes(passed=1)
    assert os.listdir(project.path / "cassettes/shop/main") == ["a.journal"]
    project.record().assert_outcomes(passed=1)
    assert os.listdir(project.path / "cassettes/shop/main") == ["a.json"]
    assert len(endpoint.requests) == 1


def test_prune_takes_our_damaged_files_and_leftovers_and_nothing_else(project, tmp_path):
    project.suite([CASE])
    project.record()
    folder = project.path / "cassettes"
    ours = (folder / "shop/main/a.json").read_bytes()
    theirs = {"version": 1, "interactions": [{"request": {}, "response": {}}]}
    for place in ("", "shop/", "shop/main/", "shop/main/deep/", "gone/main/", "_catalogues/"):
        project.write(f"cassettes/{place}notes.json", {"misroute": "ours"})
        project.write(f"cassettes/{place}theirs.json", theirs)
        for name in (".DS_Store", "Thumbs.db", "README", "my.journal", ".my.partial", "x.json/x"):
            project.write(f"cassettes/{place}{name}", b"\x00\xff")
    (tmp_path / "main").mkdir()
    (tmp_path / "main/far.json").write_bytes(ours)
    links = {"linked": tmp_path, "shop/loop": folder, "shop/main/broken.json": "nowhere"}
    links["shop/main/link.json"] = tmp_path / "main/far.json"
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (folder / "empty").mkdir()
    before = project.files("cassettes")

    project.write("cassettes/shop/main/conflict.json", b"<<<<<<< HEAD\n" + ours + b"=======\n")
    project.write("cassettes/gone/main/cut.json", ours[:80])
    project.write("cassettes/old/main/whole.json", ours)
    journal = recordings.format_journal_entry(Slot(0, 0), recording("x"))
    project.write("cassettes/old/main/whole.journal", journal)
    project.write("cassettes/old/main/killed.journal", journal[:40])
    project.write("cassettes/shop/main/.12-34.partial", b"{")
    project.write(f"cassettes/_catalogues/{'0' * 16}.json", [])
    result = project.run("--misroute-prune")
    result.stdout.fnmatch_lines(["Pruned 4 cassettes."])
    assert result.ret == 0
    assert project.files("cassettes") == before
    assert all((folder / name).is_symlink() for name in links)
    assert (tmp_path / "main/far.json").exists()
    assert (folder / "empty").exists()
    assert not (folder / "old").exists()

    project.suite([{**CASE, "prompt": "2"}])
    project.record().assert_outcomes(passed=1)


@pytest.mark.parametrize("library", ["httpx", "httpx2"])
def test_no_request_is_sent_while_httpx_could_still_be_half_imported(library):
    pytest.importorskip(library)
    code = f"import sys, misroute.client.transport; sys.modules['{library}'].Response"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
