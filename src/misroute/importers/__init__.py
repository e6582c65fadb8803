"""`misroute import`: a reader for each format makes drafts, which `importing` writes out."""
