"""Starts an application, gives it each case, and ties its requests to that case."""
