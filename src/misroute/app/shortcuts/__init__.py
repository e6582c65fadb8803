"""Plays cases without starting the application for each: `saved`, and `per_case: false`."""
