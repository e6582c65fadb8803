"""The names of hosted models that misroute itself mentions. Providers retire them in time."""

# What `init` and `import` write into a new suite when the user names no model.
DEFAULT_MODEL = "gpt-6.1-terra"
DEFAULT_API = "responses"  # the API on which that model takes tools
