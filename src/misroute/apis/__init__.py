"""Builds each API's requests, sends them, and reads the answers.

- An API is one line of `apis`, and an `ApiSpec` (`spec`) in `chat`, `responses`, `messages`,
  `gemini` or `converse`. A module that starts with one of these names holds a part of that API.
- `request` builds a request: its tools with `toolsets` and `shapes`, a case's messages with
  `histories` and `written`, and an application's request with `frames` and `placeholders`.
- `client` sends it, at the `pace` that the server allows, through `connection` and `transport`.
  `credentials` finds the keys in a body, and `masking` puts secrets back as it is sent. `secrets`
  keeps headers and addresses out of whatever is shown or stored.
- `reading` makes an `Answer` of the response. It drops the `thinking`, and notices bad `endings`,
  `leaks` and `lost_calls`. A response that holds no answer is one of the `faults`.
- `serving` is the reverse: misroute stands in for the provider, to capture an application.
"""
