"""The `gepa` optimiser's search, with the router and the writer that `tune` gets."""

from collections.abc import Callable
from typing import Any

import gepa

Case = dict[str, str]
Descriptions = dict[str, str]
MINIBATCH = 12  # with its default of 3, few batches hold a failure of the tool whose turn it is


class Adapter:
    def __init__(self, ask: Callable[..., str], write: Callable[..., str]) -> None:
        self._ask = ask
        self._write = write

    def evaluate(self, batch: list[Case], candidate: Descriptions, capture_traces: bool = False):
        got = [self._ask(candidate, case["prompt"]) for case in batch]
        pairs = list(zip(batch, got, strict=True))
        scores = [float(case["expect"] == tool) for case, tool in pairs]
        return gepa.EvaluationBatch(got, scores, pairs if capture_traces else None)

    def make_reflective_dataset(self, candidate: Descriptions, batch: Any, tools: list[str]):
        return {tool: [{"answers": batch.trajectories}] for tool in tools}

    def propose_new_texts(self, candidate: Descriptions, data: Any, tools: list[str]):
        return {tool: self._write(candidate, tool, data[tool][0]["answers"]) for tool in tools}


class Log:
    """gepa logs a fault in an adapter and goes on, which would count as a search that failed."""

    def log(self, message: str) -> None:
        if "Exception" in message:
            raise SystemExit(message)


def search(
    descriptions: Descriptions,
    parts: tuple[list[Case], list[Case]],
    adapter: Adapter,
    requests: int,
    selector: str,
) -> Descriptions:
    """Returns its best candidate. The writer's requests don't count against it."""
    result = gepa.optimize(
        descriptions,
        *parts,
        adapter=adapter,
        module_selector=selector,
        reflection_minibatch_size=MINIBATCH,
        max_metric_calls=requests,
        logger=Log(),
    )
    return result.best_candidate
