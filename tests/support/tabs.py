"""The review page over plain HTTP."""

import html
import re
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener


class Tab:
    """A page as it was loaded, whose forms can be sent later."""

    def __init__(self, address, data=None):
        self.address = address
        try:
            response = build_opener(ProxyHandler({})).open(address, data, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            self.status, self.text = response.status, html.unescape(response.read().decode())

    def send(self, path, **fields):
        action = re.search(rf'method="post" action="([^"?]*/{path}(\?[^"]*)?)"', self.text)[1]
        return Tab(urljoin(self.address, action), urlencode(fields).encode())

    def decide(self, choice):
        return self.send("case", choice=choice)

    def undo(self):
        return self.send("undo", change=re.search(r'name="change" value="(\d+)"', self.text)[1])
