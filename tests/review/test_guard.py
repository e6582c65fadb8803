from http.client import HTTPConnection
from urllib.parse import urlsplit

CASES = [{"id": "a", "prompt": "Where is order 7?", "expect": "get_order", "draft": True}]


def ask(address, path=None, method="GET", **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=60)
    connection.request(method, path or parts.path, headers=headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_every_request_needs_the_token_the_host_and_the_origin(project, serve):
    project.suite(CASES)
    served = serve()
    address, home = served.address, urlsplit(served.address).path
    for page in ("", "look.css", "static/review.js"):
        allowed = ask(address, home + page)
        assert allowed.status == 200
        assert "default-src 'none'" in allowed.headers["Content-Security-Policy"]
        assert ask(address, f"/{page}").status == 403
        assert ask(address, f"{home[:-2]}/{page}").status == 403
        assert ask(address, home + page, Host="shop.example").status == 403
        assert ask(address, home + page, Origin="http://shop.example").status == 403
    assert ask(address, home + "undo", "POST", Origin="null").status == 403
    assert ask(address, home + "undo").status == 405
    assert ask(address, home + "static/../desk.py").status == 404

    out, err = served.interrupt()
    assert (served.process.returncode, err) == (0, "")
    assert out.endswith("Nothing was changed.\n")


def test_the_token_is_in_no_referer(project, review):
    project.suite(CASES)
    page = review()
    with page.expect_request("**/review.css") as sent:
        page.reload()
    assert urlsplit(sent.value.all_headers()["referer"]).path == "/"


def test_a_port_in_use_is_refused(project, serve):
    project.suite(CASES)
    port = urlsplit(serve().address).port
    result = project.misroute("review", "--no-open", "--port", port)
    assert result.status == 2
    assert f"port {port} is in use" in result.err
