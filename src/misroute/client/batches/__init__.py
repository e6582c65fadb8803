"""Sends requests as a batch and fetches the answers, so that a killed run can take it up again."""
