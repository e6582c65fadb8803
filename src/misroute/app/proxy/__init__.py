"""Stands between an application and its models, as their address and as its proxy."""
