"""Compares two reports: pairs, renames, losses and statistics."""
