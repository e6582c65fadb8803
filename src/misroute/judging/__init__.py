"""From an expectation and an answer to an outcome. Nothing here asks a model or uses a file."""
