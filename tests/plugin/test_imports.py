"""Heavy libraries load only when they are needed."""

import sys

OWN_USE = """
    import sys

    import misroute

    assert misroute.evaluate(mode="record").ok

    from openai.types.responses.tool import Tool
    import openai
    import vcr

    client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
    for mode in (vcr.mode.ONCE, vcr.mode.NONE):
        with vcr.use_cassette("own.yaml", record_mode=mode):
            messages = [{"role": "user", "content": "b"}]
            answer = client.chat.completions.create(model="m", messages=messages)
        usage_is_typed = isinstance(answer.usage, openai.types.CompletionUsage)
        print(answer.choices[0].message.content, usage_is_typed)
"""

SPY = """
    import sys

    def pytest_unconfigure():
        print("loaded:", *sorted(sys.modules))
"""


def loaded(project, *args):
    project.write("conftest.py", SPY)
    result = project.pytester.runpytest_subprocess("-p", "no:langsmith_plugin", *args)
    result.assert_outcomes(passed=1)
    return set(result.stdout.lines[-1].split())


def test_a_replay_loads_no_client_and_no_data_library(project):
    project.suite("[{prompt: a, expect: no_tool}]")
    project.record()
    heavy = {"openai", "pandas", "scipy", "vcr", "genai_prices", "h11", "psutil"}
    assert not loaded(project, "evals") & heavy


def test_after_a_recording_other_code_can_use_both_libraries(project, endpoint):
    project.suite("[{prompt: a, expect: no_tool}]")
    script = project.write("script.py", OWN_USE)
    result = project.pytester.run(sys.executable, script, endpoint.url)
    assert result.stdout.lines == ["Hello. True", "Hello. True"], result.stderr.str()
    assert endpoint.prompts == ["a", "b"]


def test_an_unrelated_run_loads_only_the_hooks_and_writes_nothing(project):
    project.write("test_plain.py", "def test_plain():\n    assert __name__\n")
    modules = loaded(project)
    assert {name for name in modules if "misroute" in name} == {"misroute", "misroute.plugin"}
    assert not modules & {"pydantic", "yaml", "jsonschema_rs"}
    assert not (project.path / "reports").exists()


def test_a_suite_beside_the_selected_test_loads_nothing(project):
    project.suite("[{prompt: a, expect: no_tool}]")
    project.write("evals/test_plain.py", "def test_plain():\n    assert __name__\n")
    modules = loaded(project, "evals/test_plain.py")
    assert {name for name in modules if "misroute" in name} == {"misroute", "misroute.plugin"}
