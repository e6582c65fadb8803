"""Questions that are answered by asking a model about edited configurations."""
