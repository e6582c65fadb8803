"""Keys and personal data in a log reach no file, and the right call still passes."""

import json
import random
import re

import phonenumbers
import pytest
from stdnum import luhn
from support.endpoint import call
from support.logs import line
from support.project import tool

from misroute.files.yamlfile import as_json, read_yaml
from misroute.importers.logs.standins import StandIns

NOTIFY = [tool("notify", "Ask help@shop.test.", to="string", phone="integer", order="string")]
KEY = "sk-" + "proj-Zx81kQm2Lp0aVb7nRt5yWc3d"


@pytest.fixture
def run_import(project, endpoint):
    def run(lines, *args):
        project.write("log.jsonl", "\n".join(map(json.dumps, lines)))
        options = ("--out=evals", "--base-url", endpoint.url, *args)
        output = project.misroute("import", "logs", "log.jsonl", *options)
        assert output.status == 0, output.err
        written = output.out + b"".join(project.files("evals").values()).decode()
        return written, as_json(read_yaml(project.path / "evals/log.cases.yaml"))

    return run


def rewritten(text, arguments=None, **options):
    messages = [{"role": "user", "content": text}]
    stand_ins = StandIns(**options)
    stand_ins.read(messages, arguments)
    return stand_ins.messages(messages)[0]["content"], stand_ins.expected(arguments or {})


def test_a_model_that_reads_the_stand_ins_passes(project, endpoint, run_import):
    prompt = f"Tell Ann.Lee@mail.test or (415) 867-5309 of order 4158675310. My key: {KEY}"
    made = call("notify", to="ann.lee@mail.test", phone=14158675309, order="4158675310")
    written, [case] = run_import([line(prompt, made, tools=NOTIFY, system="For ann.lee@mail.test")])
    assert not re.search(r"(?i)ann.lee|mail.test|shop.test|5309|Zx81", written)
    assert case["prompt"] == (
        "Tell person2@example.com or (202) 555-0101 of order 4158675310. My key: [redacted]"
    )
    right = {"to": "person2@example.com", "phone": 12025550101, "order": "4158675310"}
    assert case["expect"]["args"] == right
    assert "2  Replaced: e-mail addresses" in written
    assert "Names and postal addresses were not" in written
    endpoint.script = call("notify", **right)
    project.record().assert_outcomes(passed=1)


def test_requests_that_differ_only_in_the_person_make_one_case(run_import):
    lines = []
    for address in ("ann@mail.test", "bo@mail.test"):
        lines.append(line(f"Tell {address}", call("notify", to=address), tools=NOTIFY))
    written, [case] = run_import(lines)
    assert case["expect"]["args"] == {"to": case["prompt"].split()[1]}
    assert "differs only in what was replaced: line 2" in written


def test_secrets_in_earlier_turns_go(run_import):
    login = json.dumps({"user": "ann", "password": "blue-Heron"})
    result = json.dumps({"accessToken": "abcdefgh", "next_page_token": "Zx81kQm2Lp0aVb7nRt5y"})
    said = [
        {"role": "user", "content": "Log in with blue-Heron"},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "notify"}}]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]
    said[1]["tool_calls"][0]["function"]["arguments"] = login
    written, _ = run_import([line(said, "Done.", tools=NOTIFY)])
    assert not re.search("(?i)heron|abcdefgh", written)
    assert "Zx81kQm2Lp0aVb7nRt5y" in written


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("It is {}.", KEY),
        ("Use {} now", "AKIA" + "Q3EGRIVWJ7LMN2XY"),
        ("AKIA" + "Q3EGRIVWJ7LMN2XY / {}", "a1/B" * 10),
        ("Use {} now", "glpat-" + "a1B2c3D4e5F6g7H8i9J0"),
        ("Decode {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("See {} ok", "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----"),
        ("redis://:{}@localhost/0", "p@ss"),
        ("https://files.test/a?X-Amz-Signature={}&page=2", "0af3"),
        ("https://files.test/a?api_key={}&page=2", "abc"),
        ("Send Bearer {}", "9f8e7d6c5b4a39281706"),
        ('It has "client_secret": "{}", why?', "two words"),
        ("密码：{}，谢谢", "abc123"),
    ],
)
def test_a_key_goes_even_if_personal_data_stays(text, secret):
    result, _ = rewritten(text.format(secret) + " a@b.test", keep_personal=True)
    expected = text.format("[redacted]").replace("AKIA" + "Q3EGRIVWJ7LMN2XY", "[redacted]")
    assert result == expected + " a@b.test"


def test_an_argument_that_the_model_could_not_know_is_left_free():
    arguments = {"to": "ann@mail.test", "api_key": KEY, "n": 2}
    assert rewritten(f"Mail me, with {KEY}", arguments)[1] == {"n": 2}


def test_an_argument_tells_what_a_bare_number_is():
    arguments = {"phoneNumber": "+14158675309", "order_id": "4539148803436467"}
    assert rewritten("4158675309 and 4539148803436467", arguments) == (
        "2025550101 and 4539148803436467",
        arguments | {"phoneNumber": "+12025550101"},
    )


def test_what_the_suite_itself_holds_stays():
    text = "Ask help@shop.test at (415) 867-5309"
    assert rewritten(text, public="Help@shop.test, +1 415 867 5309")[0] == text


@pytest.mark.parametrize("seed", range(40))
def test_stand_ins_are_valid_distinct_and_alike_everywhere(seed):
    choose = random.Random(seed)
    region = choose.choice(["US", "CA", "GB", "DE", "FR", "JP", "IN", "BR", "AU", "ES", "NL"])
    layout = choose.choice(
        [phonenumbers.PhoneNumberFormat.NATIONAL, phonenumbers.PhoneNumberFormat.INTERNATIONAL]
    )
    stays = ["order " + str(choose.randrange(10**9, 10**10)), "2025-03-14 10:30", "10.20.30.140"]

    def request():
        written, arguments = [], {}
        for position, serial in enumerate(choose.sample(range(200, 999), 2)):
            phone = phonenumbers.example_number(region)
            phone.national_number += serial - phone.national_number % 1000
            written.append("tel. " + phonenumbers.format_number(phone, layout))
            arguments[f"phone{position}"] = f"+{phone.country_code}{phone.national_number}"
        body = "4" + str(choose.randrange(10**13, 10**14))
        arguments["card"] = body + luhn.calc_check_digit(body)
        written.append(" ".join(re.findall("....", arguments["card"])))
        return ", ".join(written + stays), arguments

    text, arguments = request()
    result, expected = rewritten(text, arguments)
    assert re.sub(r"\d", "0", result) == re.sub(r"\d", "0", text)
    assert result.split(", ")[3:] == stays
    assert len({*expected.values(), *arguments.values()}) == 6
    for name, written in zip(("phone0", "phone1"), result.split(", "), strict=False):
        phone = phonenumbers.parse(written, region)
        assert phone == phonenumbers.parse(expected[name])
        assert phonenumbers.is_valid_number_for_region(phone, region)
    assert luhn.is_valid(expected["card"])
    assert result.split(", ")[2].replace(" ", "") == expected["card"]
    assert rewritten(*request()) == (result, expected)  # so it tells nothing of the originals


def test_a_sheet_loses_its_keys_and_keeps_its_addresses(project):
    row = f"Check {KEY} for ann@mail.test,check,key={KEY}; to=ann@mail.test,was {KEY}"
    project.write("log.csv", f"prompt,expect,args,note\n{row}\n")
    output = project.misroute("import", "csv", "log.csv", "--out=evals")
    assert "zx81" not in (output.out + str(project.files("evals"))).lower()
    assert "[redacted]: line 2" in output.out
    [case] = as_json(read_yaml(project.path / "evals/log.cases.yaml"))
    assert case["prompt"] == "Check [redacted] for ann@mail.test"
    assert case["expect"]["args"] == {"key": "[redacted]", "to": "ann@mail.test"}


def test_personal_data_can_be_kept_but_no_key(run_import, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "ghp_" + "a1B2c3D4e5F6g7H8i9J0")
    prompt = f"ann@mail.test has {KEY} and ghp_" + "a1B2c3D4e5F6g7H8i9J0"
    _, [case] = run_import([line(prompt, "Hi.")], "--keep-personal")
    assert case["prompt"] == "ann@mail.test has [redacted] and ${SHOP_TOKEN}"


def test_the_same_log_adds_nothing_to_a_suite(project, run_import):
    run_import([line("Hello", "Hi.", tools=NOTIFY)])
    made = call("notify", to="ann@mail.test", phone=4158675309)
    logged = line(f"Tell ann@mail.test at 415-867-5309: {KEY}", made, tools=NOTIFY)
    project.write("more.jsonl", json.dumps(logged))
    command = ("import", "logs", "more.jsonl", "--into=evals/log.eval.yaml")
    output = project.misroute(*command)
    once = project.files("evals")
    assert "202-555-0101" in str(once)
    assert not re.search("(?i)mail.test|5309|Zx81", output.out + str(once))
    assert project.misroute(*command).status == 0
    assert project.files("evals") == once
