"""A recording is copied to whichever trial makes the same request."""

import itertools

import pytest
from support.endpoint import call

from misroute.cassettes import index
from misroute.files.disk import PARTIAL_SUFFIX


def case(name, prompt):
    return {"id": name, "prompt": prompt, "expect": "no_tool"}


@pytest.fixture(autouse=True)
def _numbered_answers(endpoint):
    numbers = itertools.count()
    endpoint.script = lambda request: f"Answer {next(numbers)}."


def answers(project):
    """The first step's text in each sample, by label and case."""
    found = {}
    for result in project.report()["results"]:
        texts = [sample["steps"][0]["text"] for sample in result["samples"]]
        found[result["model"], result["case"]] = texts
    return found


def test_a_renamed_conversation_is_copied_and_pruned_in_one_run(project, endpoint):
    steps = [{"expect": "get_order", "returns": "sent"}, {"expect": "no_tool"}]
    endpoint.script = lambda request: (
        call("get_order", order_id="A1") if len(request.messages) == 1 else "It was sent."
    )
    project.suite([{"id": "old", "prompt": "a", "steps": steps}], samples=3)
    project.record().assert_outcomes(passed=1)
    before = project.files("cassettes")
    project.suite([{"id": "new", "prompt": "a", "steps": steps}], samples=3)

    project.run().stdout.fnmatch_lines(["Other cassettes hold 3 missing answers*"])
    assert project.outcomes() == {"new": "unrecorded"}
    dry_run = project.record("--misroute-dry-run")
    dry_run.stdout.fnmatch_lines(["*0 requests; 6 recorded answers reused"])
    assert project.files("cassettes") == before

    result = project.record("--misroute-prune")
    result.stdout.fnmatch_lines(["Reused 6 answers from other cassettes*", "Pruned 1 cassette."])
    assert len(endpoint.requests) == 6
    before["cassettes/shop/main/new.json"] = before.pop("cassettes/shop/main/old.json")
    assert project.files("cassettes") == before


@pytest.mark.parametrize("concurrency", [1, 8])
def test_ids_that_change_places_keep_their_answers(project, endpoint, monkeypatch, concurrency):
    monkeypatch.setattr(index, "_FILES_KEPT_PARSED", 1)
    project.suite([case("a", "1"), case("b", "2"), case("c", "3")], samples=2)
    project.record()
    before = answers(project)
    project.suite([case("a", "3"), case("b", "1"), case("c", "2")], samples=2)
    project.record(f"--misroute-concurrency={concurrency}").assert_outcomes(passed=3)
    assert len(endpoint.requests) == 6
    project.run().assert_outcomes(passed=3)
    assert answers(project)["main", "b"] == before["main", "a"]


def test_a_variant_and_the_source_can_change_places(project, endpoint):
    project.suite([case("a", "1")], system="Long.", variants={"other": {"system": "Short."}})
    project.record("--misroute-variant=all")
    project.suite(system="Short.", variants={"other": {"system": "Long."}})
    project.record("--misroute-variant=all", "--misroute-concurrency=1").assert_outcomes(passed=2)
    assert len(endpoint.requests) == 2


def test_twin_labels_get_answers_of_their_own_and_keep_them_through_renames(project, endpoint):
    twins = {"x": project.model(), "y": project.model()}
    project.suite([case("a", "1")], models=twins)
    project.record("--misroute-concurrency=1")
    before = answers(project)
    assert before["x", "a"] != before["y", "a"]
    (project.path / "evals/shop.eval.yaml").rename(project.path / "evals/store.eval.yaml")
    project.record("--misroute-prune")
    assert answers(project) == before
    project.write("cases/shop.yaml", [case("b", "1")])
    project.record()
    assert answers(project) == {("x", "b"): before["x", "a"], ("y", "b"): before["y", "a"]}
    assert len(endpoint.requests) == 2


def test_a_replay_does_not_prune_what_a_renamed_case_has_yet_to_copy(project, endpoint):
    project.suite([case("old", "1"), case("gone", "2")])
    project.record()
    project.suite([case("new", "1")])
    project.run().stdout.fnmatch_lines(["1 unused cassette.*", "  cassettes/*.json"])
    project.run("--misroute-prune").stdout.fnmatch_lines(["Pruned 1 cassette."])
    project.record("--misroute-prune").stdout.fnmatch_lines(["Pruned 1 cassette."])
    assert project.outcomes() == {"new": "pass"}
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize(
    "flags",
    [
        ["--misroute=record", "-k", "other"],
        ["--misroute=record"],  # which leaves out the variant
        ["--misroute=live", "--misroute-variant=all"],
        ["--misroute-stale=skip"],
    ],
)
def test_no_prune_deletes_answers_that_a_renamed_case_has_yet_to_copy(
    project, endpoint, monkeypatch, flags
):
    monkeypatch.setattr("misroute.cassettes.store._MOST_FILES_FOR_ADVICE", 0)
    variants = {"terse": {"system": "Be brief."}}
    project.suite([case("old", "1"), case("other", "2")], variants=variants)
    project.record("--misroute-variant=all")
    before = len(project.files("cassettes"))
    project.suite([case("new", "1"), case("other", "2")], variants=variants)
    project.run("--misroute-prune", *flags).stdout.fnmatch_lines(["Kept * has yet to copy*"])

    endpoint.requests.clear()
    project.record("--misroute-variant=all", "--misroute-prune").assert_outcomes(passed=4)
    assert endpoint.requests == []
    assert len(project.files("cassettes")) == before


def test_a_renamed_label_is_asked_only_for_further_samples(project, endpoint):
    project.suite([case("a", "1")])
    project.record()
    project.suite(models={"renamed": project.model()}, samples=2)
    project.record()
    assert answers(project) == {("renamed", "a"): ["Answer 0.", "Answer 1."]}


def test_another_base_url_is_asked(project, endpoint):
    project.suite([case("a", "1")])
    project.record()
    project.suite([case("b", "1")], model={"base_url": f"{endpoint.url}/other"})
    project.record()
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("mode", ["rerecord", "live"])
def test_rerecord_and_live_reuse_nothing(project, endpoint, mode):
    project.suite([case("a", "1")])
    project.record()
    project.suite([case("b", "1")])
    dry_run = project.run(f"--misroute={mode}", "--misroute-dry-run")
    dry_run.stdout.fnmatch_lines(["*would send 1 request.*"])
    project.run(f"--misroute={mode}")
    assert len(endpoint.requests) == 2


def test_a_run_that_misses_nothing_reads_no_other_cassette(project, monkeypatch):
    project.suite([case("a", "1")])
    project.record()
    monkeypatch.delattr(index, "recording_files")
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)


def test_pruning_counts_every_file_that_it_deletes(project):
    project.suite([case("old", "1")])
    project.record()
    project.write(f"cassettes/.1-1{PARTIAL_SUFFIX}", "left by a killed run")
    project.suite([case("new", "1")])
    result = project.record("--misroute-prune")
    result.stdout.fnmatch_lines(["Pruned 1 cassette.", "  Deleted 2 files in all*"])
