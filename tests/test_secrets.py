"""A secret reaches the model, and no file or output. An ordinary value is left alone."""

import json
import os
import random
import string
import sys
import uuid
from itertools import chain, repeat
from urllib.parse import quote

import pytest
from support.apps import printed, write_app
from support.endpoint import Raw, call
from support.project import tool
from support.reports import report, result

from misroute.core.vault import Vault

TOKEN = "tok-4f9a1c77e2b0"
ROTATED = 'to/k+"77d0 e1a9c3'
HELLO = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]
PROMPT = """
import os
def system():
    return "Use " + os.environ["SHOP_API_TOKEN"] + "."
"""
SPELT = """
import json, os
from urllib.parse import quote
def spelt(name):
    value = os.environ[name]
    return f"Plain {value}, as JSON {json.dumps({'v': value})}, at /x?t={quote(value, safe='')}"
"""


def spelt(value):
    return f"Plain {value}, as JSON {json.dumps({'v': value})}, at /x?t={quote(value, safe='')}"


def everything(project, *outputs):
    """Returns these outputs and every file that misroute wrote, with `report` and `diff`."""
    texts = list(outputs)
    for command in ("report", "diff"):
        for form in ("terminal", "markdown", "json", "html"):
            shown = project.misroute(command, "--format", form)
            assert shown.status == 0, shown.err
            texts += [shown.out, shown.err]
    files = project.files("cassettes", "reports", ".misroute", ".pytest_cache", "out")
    return "\n".join([*texts, *files, *(content.decode() for content in files.values())])


def system_of(request):
    return request.messages[0]["content"]


def new_secret(chance):
    """Returns a secret, and the parts of it that every spelling has."""
    parts = ["".join(chance.choices(string.ascii_lowercase + string.digits, k=9)) for _ in "abc"]
    signs = chance.sample(['"', "\\", "/", "+", " ", "é", "&", "_", "<", "%"], 2)
    return f"{parts[0]}{signs[0]}{parts[1]}7{signs[1]}{parts[2]}", parts


@pytest.mark.parametrize("seed", range(4))
def test_no_way_in_leads_out(project, endpoint, monkeypatch, seed):
    chance = random.Random(seed)
    ways = ["SYSTEM", "DESCRIPTION", "SCHEMA", "CASE", "RESULT", "RAISED"]
    project.write(
        "evals/parts.py",
        SPELT
        + """
def system():
    return open("mood.txt").read() + spelt("SYSTEM_TOKEN")
def tools():
    schema = {"type": "object", "properties": {"id": {"description": spelt("SCHEMA_TOKEN")}}}
    return [{"name": "get_order", "description": spelt("DESCRIPTION_TOKEN"), "parameters": schema}]
def cases():
    first = {"tool": "get_order", "args": {"id": spelt("CASE_TOKEN")}}
    first["returns"] = {"$python": "parts.py:result"}
    yield {"prompt": spelt("CASE_TOKEN"), "steps": [{"expect": first}, {"expect": "no_tool"}]}
    yield {"id": "fragile", "prompt": "Hello", "expect": "no_tool"}
def result(arguments):
    return {"said": spelt("RESULT_TOKEN")}
def broken(arguments):
    raise ValueError(spelt("RAISED_TOKEN") * 9)
""",
    )
    project.write("mood.txt", "Be kind. ")
    model = {"api": ["chat", "messages", "responses"][seed % 3], "stream": seed > 0}
    project.suite(model=model, tools="parts.py:tools", system={"from": "parts.py:system"})
    suite = project.path / "evals/shop.eval.yaml"
    suite.write_text(suite.read_text().replace("../cases/*.yaml", "parts.py:cases"))
    parts = []
    values = {}

    def rotate():
        for way in ways:
            values[way], its_parts = new_secret(chance)
            parts.extend(its_parts)
            monkeypatch.setenv(f"{way}_TOKEN", values[way])

    def echo(request):
        if request.prompt == "Hello" and "Be rash" not in json.dumps(request.body):
            return spelt(values["SYSTEM"])
        if request.prompt == "Hello":
            return call("get_order", id=spelt(values["SYSTEM"]))
        if "said" in json.dumps(request.body):
            return spelt(values["RESULT"])
        return call("get_order", id=request.prompt)

    endpoint.script = echo
    flags = ["--junitxml=out/junit.xml", "--showlocals", "-rA"]
    rotate()
    accepted = project.accept(*flags)
    accepted.assert_outcomes(passed=2)
    last = next(each for each in endpoint.requests if "said" in json.dumps(each.body))
    sent = json.dumps(last.body, ensure_ascii=False)
    for way in ("SYSTEM", "DESCRIPTION", "SCHEMA", "CASE"):
        assert json.dumps(spelt(values[way]), ensure_ascii=False) in sent.replace("Be kind. ", "")
    result = json.dumps({"said": spelt(values["RESULT"])}, ensure_ascii=False)
    assert json.dumps(result, ensure_ascii=False) in sent
    shown = everything(project, printed(accepted))

    rotate()
    project.run().assert_outcomes(passed=2)
    for way in ways:
        monkeypatch.delenv(f"{way}_TOKEN")
    project.run().assert_outcomes(passed=2)
    assert project.misroute("lint").status != 2
    assert "SYSTEM_TOKEN" not in os.environ

    rotate()
    project.write("mood.txt", "Be rash. ")
    stale = project.run(*flags)
    endpoint.requests.clear()
    broken = project.record(*flags)
    broken.assert_outcomes(passed=1, failed=1)
    blamed = project.misroute("blame")
    assert blamed.status == 0, blamed.err
    assert any("Be kind" in json.dumps(request.body) for request in endpoint.requests)
    assert "${" not in json.dumps([request.body for request in endpoint.requests])
    shown += everything(project, printed(stale), printed(broken), blamed.out, blamed.err)

    source = project.path / "evals/parts.py"
    source.write_text(source.read_text().replace("parts.py:result", "parts.py:broken"))
    raised = printed(project.record(*flags))
    assert "ValueError: Plain ${RAISED_TOKEN}" in raised
    shown += everything(project, raised)
    assert "${SYSTEM_TOKEN}" in shown
    assert [part for part in parts if part in shown] == []


@pytest.mark.parametrize("seed", range(2))
def test_nothing_that_an_application_sends_or_prints_leads_out(
    project, endpoint, monkeypatch, seed
):
    chance = random.Random(seed)
    secrets = {name: new_secret(chance) for name in ("SHOP_TOKEN", "SHOP_API_KEY", "own", "file")}
    password, parts = new_secret(chance)
    password = quote(password, safe="")
    url = f"postgres://shop:{password}@db.internal/shop"
    key = "sk-" + "".join(secrets["own"][1])
    variables = {"DATABASE_URL": url, "GATEWAY": key}
    variables |= {name: secrets[name][0] for name in ("SHOP_TOKEN", "SHOP_API_KEY")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    in_file = "-".join(secrets["file"][1])
    project.write(".env", f"\ufeffexport FILE_SECRET='{in_file}'\r\n")
    code = (
        SPELT
        + """
if os.path.exists(".env"):
    os.environ.setdefault("FILE_SECRET", open(".env").read().split("'")[1])
url = os.environ["DATABASE_URL"]
system = " | ".join([spelt("SHOP_TOKEN"), url, urlsplit(url).password, os.environ["GATEWAY"]])
if os.path.exists("crash"):
    sys.exit(system + spelt("FILE_SECRET"))
tools = [tool("get_order", spelt("FILE_SECRET"))]
chat(system=system, tools=tools, extra={"note": spelt("SHOP_API_KEY")})
"""
    )
    write_app(project, code, label={"api_key_env": "GATEWAY"})
    endpoint.script = system_of
    accepted = project.accept()
    accepted.assert_outcomes(passed=1)
    [request] = endpoint.requests
    assert system_of(request) == " | ".join([spelt(variables["SHOP_TOKEN"]), url, password, key])
    assert request.body["extra"] == {"note": spelt(variables["SHOP_API_KEY"])}
    assert request.tools["get_order"]["description"] == spelt(in_file)
    assert project.misroute("capture", "evals/shop.eval.yaml", "-o", "out/app.json").status == 0
    project.write("crash", "")
    crashed = printed(project.run("--showlocals", "--full-trace"))
    assert "Plain ${SHOP_TOKEN}" in crashed
    for name in ("crash", ".env"):
        (project.path / name).unlink()
    for name in variables:
        monkeypatch.delenv(name)
    project.run().assert_outcomes(passed=1)
    checked = project.misroute("capture", "evals/shop.eval.yaml", "--check", "out/app.json")
    assert checked.status == 0
    shown = everything(project, printed(accepted), crashed)
    for part in chain(parts, *(its_parts for _, its_parts in secrets.values())):
        assert part not in shown


ORDINARY = {
    "TOKENIZERS_PARALLELISM": "false",
    "USE_API_KEY": "true",
    "MAX_TOKENS": "1000000000",
    "SECRET_PORT": "8080",
    "TOKEN_MODEL": "shop-tuned-2",
    "MODEL_KEY": "gpt-4o-mini",
    "ROUTER_KEY": "claude-sonnet-4-5-20250929",
    "LOCAL_KEY": "meta-llama/Llama-3.1-8B-Instruct",
    "SSH_KEY_FILE": "id_ed25519",
    "GOOGLE_APPLICATION_CREDENTIALS": "/etc/shop/account.json",
    "DB_PASSWORD": "postgres",
    "ORDER_KEY": "created_at",
    "CACHE_KEY": "search_orders_by_date",
    "DEPLOY_KEY": "/Users/jo/.ssh/id_rsa",
    "LOCAL_API_KEY": "lm-studio",
}


def test_an_ordinary_value_spoils_no_prompt(project, endpoint, monkeypatch):
    for name, value in ORDINARY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DATABASE_URL", "postgres://postgres:postgres@localhost/shop")
    system = " and ".join(ORDINARY.values()) + " https://a.example/?key=YOUR_API_KEY"
    project.suite(HELLO, system=system, model={"api_key_env": "LOCAL_API_KEY"})
    endpoint.script = system
    project.accept().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[0]) == system
    [cassette] = project.files("cassettes/shop").values()
    assert cassette.decode().count(system) == 2


def test_an_application_starts_though_the_path_holds_the_models_key(project, monkeypatch):
    folder = project.path / ".lm-studio/bin"
    folder.mkdir(parents=True)
    (folder / "shop-python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    write_app(project, "chat()", command=["shop-python", "-S", "agent.py", "{prompt}"])
    project.record().assert_outcomes(passed=1)


def with_token(project, monkeypatch, cases=HELLO, **keys):
    monkeypatch.setenv("SHOP_API_TOKEN", TOKEN)
    project.write("evals/prompt.py", PROMPT)
    project.suite(cases, system={"from": "prompt.py:system"}, **keys)


def test_a_variable_that_is_merely_named_is_not_expanded(project, endpoint, monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", ROTATED)
    said = "Say ${OTHER_TOKEN}"
    steps = [{"expect": "no_tool"}, {"user": "More", "expect": "no_tool"}]
    cases = [{"prompt": said, "steps": steps}]
    with_token(project, monkeypatch, cases, catalogue=[tool("get_order", said)])
    endpoint.script = said
    project.record().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[1]) == f"Use {TOKEN}."
    assert json.dumps(endpoint.requests[1].body).count(said) == 3


def test_a_retest_sends_a_secret_that_only_the_baseline_has(project, endpoint, monkeypatch):
    with_token(project, monkeypatch, retest=True)
    project.accept().assert_outcomes(passed=1)
    monkeypatch.setenv("SHOP_API_TOKEN", ROTATED)
    project.suite(HELLO, system="Be brief.", retest=True)
    endpoint.requests.clear()
    endpoint.script = chain([""] * 4, repeat("Hello."))
    project.record()
    assert set(map(system_of, endpoint.requests)) == {"Be brief.", f"Use {ROTATED}."}


def test_a_saved_capture_needs_its_variable_only_to_record(project, endpoint, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", TOKEN)
    code = "chat(system=os.environ['SHOP_API_TOKEN'])"
    write_app(project, code, saved="app.json")
    project.misroute("capture", "evals/shop.eval.yaml", "-o", "evals/app.json")
    monkeypatch.delenv("SHOP_API_TOKEN")
    assert "SHOP_API_TOKEN, which the request holds, is not set" in printed(project.record())
    assert not endpoint.requests
    write_app(project, code, saved="app.json", command=[])
    monkeypatch.setenv("SHOP_API_TOKEN", ROTATED)
    project.record().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[0]) == ROTATED


@pytest.mark.parametrize("in_ci", [{}, {"SHOP_API_TOKEN": ""}, {"SHOP_API_TOKEN": ROTATED}])
def test_two_variables_with_one_value_replay_anywhere(project, monkeypatch, in_ci):
    with_token(project, monkeypatch)
    monkeypatch.setenv("A_TOKEN", TOKEN)
    project.accept().assert_outcomes(passed=1)
    monkeypatch.delenv("A_TOKEN")
    monkeypatch.delenv("SHOP_API_TOKEN")
    for name, value in in_ci.items():
        monkeypatch.setenv(name, value)
    project.run().assert_outcomes(passed=1)


def test_a_variable_that_a_source_sets_is_a_secret_too(project, endpoint, monkeypatch):
    with_token(project, monkeypatch)
    monkeypatch.setenv("SHOP_API_TOKEN", "")
    project.write("evals/prompt.py", f"{PROMPT}os.environ['SHOP_API_TOKEN'] = 'late-{TOKEN[4:]}'")
    project.accept().assert_outcomes(passed=1)
    assert TOKEN[4:] in system_of(endpoint.requests[0])
    assert TOKEN[4:] not in everything(project)


def test_keys_that_are_written_in_parameters_and_urls_are_not_kept(project, endpoint):
    def write(key):
        source = {"parameters": {"authentication": {"type": "api_key", "key": f"a{key}"}}}
        params = {"data_sources": [source], "prompt_cache_key": "shop-agent-v1"}
        system = f"See https://a.example/?api_key=b{key} and redis://shop:c{key}@cache/0."
        project.suite(HELLO, system=system, model={"params": params})
        return system, params

    system, params = write("9c1e77f0a2b4")
    project.accept().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[0]) == system
    assert params.items() <= endpoint.requests[0].body.items()
    write("55d0e1a9c3f7")
    project.run().assert_outcomes(passed=1)
    shown = everything(project)
    assert "shop-agent-v1" in shown
    assert "9c1e77f0a2b4" not in shown
    assert "55d0e1a9c3f7" not in shown


def test_a_secret_that_a_stream_splits_is_masked(project, endpoint, monkeypatch):
    expect = {"tool": "get_order", "args": {"order_id": "${SHOP_API_TOKEN}"}}
    with_token(project, monkeypatch, [HELLO[0] | {"expect": expect}], model={"stream": True})
    arguments = json.dumps({"order_id": TOKEN})
    functions = [{"name": "get_order"}]
    functions += [{"arguments": arguments[at : at + 3]} for at in range(0, len(arguments), 3)]
    choices = [{"delta": {"tool_calls": [{"index": 0, "function": each}]}} for each in functions]
    choices.append({"delta": {}, "finish_reason": "tool_calls"})
    events = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
    endpoint.script = Raw(events + "data: [DONE]\n\n")
    project.accept().assert_outcomes(passed=1)
    monkeypatch.delenv("SHOP_API_TOKEN")
    project.run().assert_outcomes(passed=1)


def as_an_earlier_release_wrote(project, token):
    [key] = project.report()["configurations"]
    for name, content in project.files("cassettes", "reports").items():
        content = content.replace(key.encode(), b"0123456789abcdef")
        content = content.replace(b', "secrets": ["SHOP_API_TOKEN"]}', b"}")
        project.write(name, content.replace(b"${SHOP_API_TOKEN}", token.encode()))


def test_an_earlier_releases_secret_is_hidden_after_a_rotation(project, endpoint, monkeypatch):
    with_token(project, monkeypatch)
    endpoint.script = "Hello."
    project.accept()
    as_an_earlier_release_wrote(project, "rotated_5e1c_90ab")
    stale = printed(project.run())
    assert "the recording holds a secret" in stale
    assert "5e1c" not in stale


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use %s.", "Use %s."),
        ("%s", "%s"),
        ("Get /x?t=%s&a=1 now.", "Get /x?t=%s&a=1 now."),
        ("Be kind. Your token: %s, always.", "Be brief. Sign in with (%s)."),
    ],
)
@pytest.mark.parametrize("sides", [("old.json", "new.json"), ("new.json", "old.json")])
def test_a_diff_hides_what_stood_where_a_placeholder_is(project, form, old, new, sides):
    token = f"shp_{uuid.uuid4().hex}"  # which this process has never met

    def write(name, outcome, **told):
        entry = result("a", outcome, configuration=name)
        if name == "old.json":
            entry["samples"][0]["steps"][0]["calls"][0]["arguments"] = {"token": token}
        configuration = {"tools": [], "model": {"model": "m"}, **told}
        project.write(name, report([entry], configurations={name: configuration}))

    write("old.json", "pass", system=old % token)
    write("new.json", "wrong_tool", system=new % "${CI_ONLY}", secrets=["CI_ONLY"])
    out = project.misroute("diff", *sides, "--all", "--format", form).out
    assert "OLD_CI_ONLY" in out
    assert token[4:12] not in out


def test_a_diff_shows_what_stood_where_an_unlisted_placeholder_is(project):
    for name, system in (("baseline", "Order ord_77c1e0b2."), ("latest", "Order ${ID}.")):
        configurations = {name: {"tools": [], "model": {}, "system": system}}
        results = [result("a", configuration=name)]
        project.write(f"reports/{name}.json", report(results, configurations=configurations))
    assert "ord_77c1e0b2" in project.misroute("diff").out


def test_the_files_of_an_earlier_release_pass_their_secret_on_to_none(
    project, endpoint, monkeypatch
):
    token = "old_8b2e_41f7_c9d3"
    with_token(project, monkeypatch)
    monkeypatch.setenv("SHOP_API_TOKEN", token)
    endpoint.script = call("get_order", order_id=token)
    project.accept()
    as_an_earlier_release_wrote(project, token)
    shown = [project.misroute("report", "--format", form).out for form in ("markdown", "html")]
    assert not any("41f7" in text for text in shown)
    stale = printed(project.run())
    assert "the recording holds a secret" in stale
    endpoint.script = "Hello."
    project.record()
    for form in ("terminal", "markdown", "json", "html"):
        assert "41f7" not in project.misroute("diff", "--format", form).out
    project.accept()
    assert "41f7" not in everything(project, stale)


def test_an_import_writes_no_secret(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", TOKEN)
    messages = [{"role": role, "content": f"Use {TOKEN}"} for role in ("system", "user")]
    tools = [{"type": "function", "function": tool("get_order", f"Needs {TOKEN}")}]
    request = {"model": "m", "messages": messages, "tools": tools}
    response = {"choices": [{"message": {"role": "assistant", "content": TOKEN}}]}
    project.write("log.jsonl", json.dumps({"request": request, "response": response}))
    shown = project.misroute("import", "logs", "log.jsonl", "--out", "out")
    assert shown.status == 0, shown.err
    written = b"".join(project.files("out").values()).decode()
    assert "Use ${SHOP_API_TOKEN}" in written
    assert TOKEN[4:] not in written + shown.out


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JWT_ISSUER", "https://shop.example.com"),
        ("JWT_AUDIENCE", "shop-api-2024"),
        ("AUTH_CLIENT_ID", "0oa1b2c3d4e5f6"),
        ("AUTH_SERVER", "https://dev-4f9a1c77.example.com:8443/realms/shop"),
        ("WEBHOOK_URL", "https://shop.example.com/webhooks/orders"),
        ("TEAM_PAGE", "https://shop.example.com:8443/@team"),
    ],
)
def test_an_address_or_an_id_is_no_secret(name, value):
    assert Vault([{name: value}], from_environment=False).mask(value) == value


def test_a_recording_suits_machines_with_and_without_an_issuer(project):
    project.write(".env", "JWT_ISSUER=https://shop.example.com\n")
    project.suite(HELLO, system="You are the assistant of https://shop.example.com.")
    project.accept().assert_outcomes(passed=1)
    (project.path / ".env").unlink()
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("DATABASE_URL", "postgres://shop:PW@db.internal/shop"),
        ("REDIS_URL", "redis://:PW@[::1]:6379/0"),
        ("MONGO_URI", "mongodb://shop:p@PW@h1,h2/db?x=a@b"),
        ("DATABASE_URL", "sqlserver://h:1433;database=d;user=sa@h;password=PW"),
        ("SQL_CONN", "postgresql://h/db?user=a&password=PW&sslmode=require"),
        ("SQL_CONN", "jdbc:mysql://a:PW@h/db?keyStorePassword=2PW"),
        ("DB_CONNECTION_STRING", "Server=h; User Id=sa; Pwd=a PW;Encrypt=true"),
        ("DB", "Driver={ODBC 18};Pwd={a;PW};Server=h"),
        ("DB", 'Password="a;PW";Server=h'),
        ("PG_DSN", "host=h password=a;PW dbname=shop"),
        ("PG_DSN", "host=h password = 'a PW' dbname=shop"),
        ("STORAGE", "AccountName=shop;AccountKey=PW==;EndpointSuffix=example.net"),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.com/services/T0/PW"),
        ("ORDER_WEBHOOK", "https://PW.hooks.example.com"),
        ("SENTRY_DSN", "https://PW@errors.example.com/42"),
    ],
)
def test_a_stand_in_keeps_all_of_an_address_but_its_password(name, form):
    value = form.replace("PW", TOKEN)
    vault = Vault([{name: value}], from_environment=False)
    masked = vault.mask(f"Use {value}.")
    recorded = vault.names_to_record(masked)
    assert TOKEN not in masked + str(recorded)
    assert vault.put_back(masked, "system") == f"Use {value}."

    replay = Vault(from_environment=False)
    replay.stand_in_for(recorded)
    stand_in = replay.stand_ins[name]
    assert replay.mask(f"Use {stand_in}.") == masked
    assert stand_in[:8] == value[:8]
    assert stand_in.endswith(value.rpartition(TOKEN)[2].lstrip("="))


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("DATABASE_URL", "postgres://shop:hunter2@db/shop", "hunter2"),
        ("SHOP_COOKIE", f"session=77d0e1a9c3; csrftoken={TOKEN}", "77d0e1a9c3"),
    ],
)
def test_a_value_is_masked_whole_where_its_password_would_not_do(name, value, hidden):
    vault = Vault([{name: value}], from_environment=False)
    assert vault.mask(value) == f"${{{name}}}"
    assert hidden not in str(vault.names_to_record(""))


def test_an_application_that_takes_a_url_apart_replays_without_it(project, endpoint, monkeypatch):
    monkeypatch.setenv("REDIS_URL", f"redis://shop:{TOKEN}@[::1]:6379/0")
    code = "url = urlsplit(os.environ['REDIS_URL'])\n"
    code += "chat(system=f'{url.scheme} {url.hostname} {url.username} {url.password}')"
    write_app(project, code)
    project.accept().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[0]) == f"redis ::1 shop {TOKEN}"
    monkeypatch.delenv("REDIS_URL")
    project.run().assert_outcomes(passed=1)
    assert TOKEN not in everything(project)


@pytest.mark.parametrize("file", ["backend/config/.env", ".env.development"])
def test_a_dotenv_file_is_found_anywhere_in_the_applications_folder(project, endpoint, file):
    project.write(file, f"SHOP_API_TOKEN={TOKEN}")
    project.write(".env.ci", "SHOP_API_TOKEN=other-77d0e1a9c3")
    project.write(".env.example", "OTHER_TOKEN=paste-yours-here-1")
    code = f"""
if os.path.exists({file!r}):
    os.environ.setdefault(*open({file!r}).read().split("="))
chat(system="paste-yours-here-1 " + os.environ["SHOP_API_TOKEN"])
"""
    write_app(project, code)
    project.accept().assert_outcomes(passed=1)
    assert system_of(endpoint.requests[0]) == f"paste-yours-here-1 {TOKEN}"
    (project.path / file).unlink()
    project.run().assert_outcomes(passed=1)
    shown = everything(project)
    assert "paste-yours-here-1 ${SHOP_API_TOKEN}" in shown
    assert TOKEN not in shown


def _order(**args):
    return {"tool": "get_order", "args": args}


NAMED = {"$contains": "${SHOP_API_TOKEN}"}
PREFIX = {"$contains": "tok-"}
BLIND_CHECKS = {
    "contains": ({"forbid": _order(order_id=PREFIX)}, "error"),
    "regex": ({"forbid": _order(order_id={"$regex": "tok-.*"})}, "error"),
    "python": ({"forbid": _order(order_id={"$python": "../evals/is.py:token"})}, "error"),
    "not": ({"expect": _order(order_id={"$not": PREFIX})}, "error"),
    "in-list": ({"forbid": _order(notes={"$contains": PREFIX})}, "error"),
    "elsewhere": ({"expect": _order(order_id=NAMED), "forbid": _order(notes=[PREFIX])}, "error"),
    "reply": ({"expect": "get_order", "reply": {"$not": PREFIX}}, "error"),
    "named": ({"forbid": _order(order_id=NAMED)}, "forbidden_tool"),
    "wanted": ({"expect": _order(order_id=NAMED), "forbid": _order(order_id=PREFIX)}, "pass"),
    "other-argument": ({"forbid": _order(shop=PREFIX)}, "pass"),
    "ruled-out": ({"forbid": _order(order_id=PREFIX, shop="us")}, "pass"),
    "positive": ({"expect": _order(order_id={"$regex": "^Use"})}, "pass"),
}


def test_no_check_passes_for_not_seeing_into_a_secret(project, endpoint, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", TOKEN)
    project.write("evals/is.py", "def token(value):\n    return 'tok-' in value")
    cases = [{"id": name, "prompt": name} | keys for name, (keys, _) in BLIND_CHECKS.items()]
    properties = {"order_id": {}, "shop": {}, "notes": {}}
    schema = {"type": "object", "properties": properties}
    project.suite(cases, catalogue=[{"name": "get_order", "parameters": schema}])
    arguments = json.dumps({"order_id": f"Use {TOKEN}", "shop": "eu", "notes": [TOKEN]})
    made = {"id": "1", "type": "function", "function": {"name": "get_order"}}
    made["function"]["arguments"] = arguments
    message = {"role": "assistant", "content": f"It is {TOKEN}.", "tool_calls": [made]}
    endpoint.script = Raw({"choices": [{"message": message, "finish_reason": "tool_calls"}]})

    def outcomes():
        return {result["case"]: result["outcome"] for result in project.report()["results"]}

    expected = {name: outcome for name, (_, outcome) in BLIND_CHECKS.items()}
    assert 'use {$contains: "${SHOP_API_TOKEN}"}' in printed(project.record())
    assert outcomes() == expected
    monkeypatch.delenv("SHOP_API_TOKEN")
    project.run()
    assert outcomes() == expected
