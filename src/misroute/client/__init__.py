"""Sends requests: addresses, keys, faults and rate limits."""
