"""Lets a request in only if it has the token, and comes from the page itself."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response, request

from misroute.review.desk import Desk

_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    # The token is in the path. With `no-referrer`, a form's `Origin` would be `null`.
    ("Referrer-Policy", "strict-origin"),
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
]
_REFUSAL = "Open the address that `misroute review` printed. It is new at each start.\n"


class Guard:
    """Stands before the application. Each suite's pages are below a token of their own."""

    def __init__(self, application: WSGIApplication, desks: Sequence[Desk]) -> None:
        self._application = application
        self.desks = {secrets.token_urlsafe(24): desk for desk in desks}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *failure: Any) -> Any:
            return start_response(status, [*headers, *_HEADERS], *failure)

        given, _, path = environ["PATH_INFO"].removeprefix("/").partition("/")
        for token, desk in self.desks.items():
            if secrets.compare_digest(given.encode(), token.encode()) and _is_local(environ):
                environ.update(SCRIPT_NAME=f"/{token}", PATH_INFO=f"/{path}")
                environ.update({"misroute.desk": desk, "misroute.desks": self.desks})
                return self._application(environ, start)
        return Response(_REFUSAL, 403, mimetype="text/plain")(environ, start)


def _is_local(environ: WSGIEnvironment) -> bool:
    """Another site's page has another `Origin` or, if its name leads here, another `Host`."""
    host, port = environ.get("HTTP_HOST"), environ["SERVER_PORT"]
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
        return False
    return environ.get("HTTP_ORIGIN") in (None, f"http://{host}")


def current_desk() -> Desk:
    """Returns the desk of the suite that this request is about."""
    desk: Desk = request.environ["misroute.desk"]
    return desk
