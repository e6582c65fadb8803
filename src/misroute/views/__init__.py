"""One view model, what fills it for `report` and `diff`, and a renderer for each format."""
