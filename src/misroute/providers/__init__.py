"""One module for each API, and the client that sends their requests."""
