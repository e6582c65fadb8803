"""The application's `async` functions share one event loop, whoever calls them."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.endpoint import call

from misroute.core.errors import CaseError
from misroute.suites.loading import read_suite

APP = """
    import asyncio, datetime, sys

    AT_IMPORT = asyncio.get_event_loop()
    kept = {}

    async def echo(reader, writer):
        while line := await reader.readline():
            writer.write(line)

    async def system():
        kept["server"] = await asyncio.start_server(echo, "127.0.0.1", 0)
        kept["client"] = await asyncio.open_connection(*kept["server"].sockets[0].getsockname())
        await asyncio.sleep(0.001)
        return await ask(f"Today is {datetime.date.today()}.")

    async def ask(text):
        import sibling

        assert asyncio.get_running_loop() is AT_IMPORT
        reader, writer = kept["client"]
        writer.write(text.encode() + sibling.END)
        return (await asyncio.wait_for(reader.readline(), 20)).decode().strip()

    async def shortlist(messages, tools):
        return [await ask("get_order")]

    async def one_by_one(messages, tools):
        yield await ask("get_order")

    def with_own_loop(messages, tools):
        return asyncio.run(asyncio.sleep(0, ["get_order"]))

    async def holds(name, arguments):
        return await ask(name) == "get_order"

    async def is_id(value):
        return await ask(value) == "W1"

    async def leaves(messages, tools):
        if messages == "exit":
            sys.exit(3)
        if messages == "cancel":
            raise asyncio.CancelledError
        return await shortlist(messages, tools)
"""


def write_app(project, shortlist="shortlist", cases=1):
    project.write("evals/app.py", APP)
    project.write("evals/sibling.py", "END = b'\\n'")
    args = {"order_id": {"$python": "../evals/app.py:is_id"}}
    expect = {"tool": "get_order", "args": args, "confirm": True}
    project.suite(
        [{"prompt": f"Order {number}", "expect": expect} for number in range(cases)],
        system={"from": "app.py:system"},
        now="2020-02-03",
        filter=f"app.py:{shortlist}",
        confirm="app.py:holds",
    )


def load(project):
    return read_suite(project.path / "evals/shop.eval.yaml", project.path)


def test_a_connection_from_a_source_serves_filter_confirm_and_matcher(project, endpoint):
    write_app(project, cases=6)
    endpoint.script = call("get_order", order_id="W1")
    project.record().assert_outcomes(passed=6)
    project.run().assert_outcomes(passed=6)


@pytest.mark.parametrize("shortlist", ["shortlist", "one_by_one", "with_own_loop"])
def test_it_works_inside_a_running_loop_and_from_other_threads(project, shortlist):
    write_app(project, shortlist)

    async def notebook():
        suite = load(project)
        return suite, suite.filter([], [])

    suite, names = asyncio.run(notebook())
    assert (suite.system, names) == ("Today is 2020-02-03.", ["get_order"])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(suite.filter, range(8), range(8))) == [["get_order"]] * 8


@pytest.mark.parametrize(("how", "told"), [("exit", "SystemExit: 3"), ("cancel", "cancelled")])
def test_the_loop_outlives_a_function_that_leaves(project, how, told):
    write_app(project, "leaves")
    suite = load(project)
    with pytest.raises(CaseError, match=told):
        suite.filter(how, [])
    assert suite.filter([], []) == ["get_order"]


def test_the_threads_own_loop_stays_in_place(project):
    write_app(project)
    with asyncio.Runner() as runner:
        own = runner.get_loop()
        load(project).filter([], [])
        assert asyncio.get_event_loop() is own


def test_tasks_that_were_left_end_quietly(project):
    write_app(project)
    result = project.pytester.run(sys.executable, "-m", "misroute", "tools", "evals/shop.eval.yaml")
    assert (result.ret, result.errlines) == (0, [])


def test_mcp_and_framework_sources_load_inside_a_running_loop(project):
    project.write(
        "evals/server.py",
        """
        from mcp.server import MCPServer

        server = MCPServer("shop")

        @server.tool()
        def get_order(order_id: str) -> str: ...

        server.run()
        """,
    )
    project.write(
        "evals/agent.py",
        """
        from pydantic_ai import Tool

        def ring_bell() -> str: ...

        TOOLS = [Tool(ring_bell)]
        """,
    )
    sources = [{"mcp": [sys.executable, "server.py"]}, "agent.py:TOOLS"]
    project.suite([{"prompt": "Hi", "expect": "no_tool"}], tools=sources)

    async def notebook():
        return load(project)

    assert list(asyncio.run(notebook()).catalogue.by_name) == ["get_order", "ring_bell"]


def test_the_clock_stands_in_the_zone_of_now_while_timers_run(project):
    project.write(
        "evals/prompt.py",
        """
        import asyncio, time
        from datetime import UTC, date, datetime

        async def system(now=datetime.now):
            await asyncio.sleep(0.001)
            return f"{now()} {date.today()} {datetime.now(UTC):%d %H} {time.time():.0f}"
        """,
    )
    case = {"prompt": "Hi", "expect": "no_tool"}
    project.suite([case], system={"from": "prompt.py:system"}, now="1970-01-02T01:00:00+09:00")
    assert load(project).system == "1970-01-02 01:00:00 1970-01-02 01 16 57600"
