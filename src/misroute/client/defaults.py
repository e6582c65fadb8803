"""The names of hosted models that misroute itself mentions. Providers retire them in time."""

from dataclasses import dataclass

# What `init` and `import` write into a new suite when the user names no model.
DEFAULT_MODEL = "gpt-6.1-terra"
DEFAULT_API = "responses"  # the API on which that model takes tools
DEFAULT_HOST = "api.openai.com"


@dataclass(frozen=True)
class Successor:
    """The model that takes the place of a retired one."""

    model: str
    api: str | None = None  # given if it takes tools only on this API


# By host and name, since any other server may still run a model of that name. The first row is
# from pydantic-ai's table of deprecations, and the others are third parties' reports.
RETIRED_MODELS = {
    ("api.openai.com", "gpt-5-mini"): Successor(DEFAULT_MODEL, DEFAULT_API),
    ("api.deepseek.com", "deepseek-chat"): Successor("deepseek-flash"),
    ("api.groq.com", "llama-3.3-70b-versatile"): Successor("openai/gpt-oss-120b"),
}
