"""Finds the edit that broke a case, by asking the model about mixtures of base and head."""
