"""`misroute import`: a reader for each format makes drafts, and `output` writes them as a suite."""
