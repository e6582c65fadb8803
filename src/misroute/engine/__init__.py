"""Plays trials, retests and rules on their results, and accepts them. runner.py is the way in."""
