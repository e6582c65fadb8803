"""Reads a response's body directly, for tests that have too many to serve them all."""

from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.core.answers import Response
from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool


def answer_in(body, api="chat", *, tools=(), status=200, **params):
    request = Request(api, "", params, Catalogue(map(Tool.read, tools)))
    return read_answer(request, Response(status, "", body))
