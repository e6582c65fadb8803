"""Builds each API's requests, and reads the answers. Nothing here sends anything.

- An API is a folder that makes an `ApiSpec` (`spec`), and a line in `table`. All that is true of
  only one API is in its folder.
- `request` builds a request: its tools with `toolsets` and `shapes`, a case's messages with
  `conversation` and `histories`, and an application's request with `template`.
- `reading` makes an `Answer` of the response. It drops the `thinking`, and notices bad
  `finish_reasons`, `calls_in_text` and `lost_calls`. A response without one is one of the `faults`.
- `serving` is the reverse: misroute stands in for the provider, to answer an application.
"""
