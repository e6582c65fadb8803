"""Plays trials against cassettes, a cache or a model, and rules on the results."""
