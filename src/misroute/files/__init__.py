"""Bounded YAML and JSON, atomic writes, locks and git."""
