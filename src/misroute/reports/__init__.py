"""Report files, and the figures of one report."""
