"""Starts an application, and stands between it and its models as a proxy."""
