"""Reads a response's body directly, for tests that have too many to serve them all."""

from misroute.core.answers import Response
from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool
from misroute.providers.reading import read_answer
from misroute.providers.request import Request


def answer_in(body, api="chat", *, tools=(), status=200, **params):
    request = Request(api, "", params, Catalogue(map(Tool.read, tools)))
    return read_answer(request, Response(status, "", body))
