"""The `misroute` command.

A subcommand is a row in `main`, a function that adds its arguments, and one that runs it. The
latter imports what it works with, so that no command pays for another's libraries.
"""
