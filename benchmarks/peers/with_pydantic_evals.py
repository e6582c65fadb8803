"""The benchmark's cases, as one would write them with pydantic-evals and pydantic-ai."""

import json
import os
import sys
from pathlib import Path

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

provider = OpenAIProvider(base_url=os.environ["BENCHMARK_URL"], api_key="none")
model = OpenAIChatModel("scripted", provider=provider)
functions = [tool["function"] for tool in json.loads(Path("tools.json").read_bytes())]
parameters = ModelRequestParameters(
    function_tools=[
        ToolDefinition(
            name=each["name"],
            description=each.get("description"),
            parameters_json_schema=each.get("parameters", {}),
        )
        for each in functions
    ]
)


async def route(prompt):
    messages = [ModelRequest.user_text_prompt(prompt)]
    answer = await model_request(model, messages, model_request_parameters=parameters)
    return [(call.tool_name, call.args_as_dict()) for call in answer.tool_calls]


cases = [
    Case(inputs=c["prompt"], expected_output=[(c["tool"], c["args"])] if "tool" in c else [])
    for c in json.loads(Path("cases.json").read_bytes())
]
dataset = Dataset(name="routing", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(route, max_concurrency=int(sys.argv[1]), progress=False)
sys.exit(bool(report.failures) or report.averages().assertions != 1)
