"""Tells phone and card numbers from other numbers, and makes up others like them.

Digits alone can't tell a phone number from an order number, so the words before them count too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count
from typing import NamedTuple

import phonenumbers
from stdnum import luhn

PHONE = "phone numbers"
CARD = "card numbers"

_PHONE_WORDS = (
    r"phone|\btel|\bmobil|\bcell?(?:ular\w*)?\b|\bfax|whatsapp|\bsms|msisdn|\bcall|\btext\b"
    r"|\bdial|\bring\b|\breach|contact|\bmy number|handy|\b(?:an)?ruf|t[eé]l[eé][fp]|appel|portable"
    r"|m[oó]vil|ll[aá]m|\bligu?[ae]|chiam|телефон|звон|電話|携帯|电话|手机|手機|전화|هاتف|फ़?ोन"
)
_OTHER_WORDS = (
    r"order|invoice|track|ticket|\bref|account|\bsku|\bpart\b|serial|booking|confirmation|\bid\b"
    r"|shipment|parcel|transaction|\bcase|\bitem|isbn|imei|amount|total|timestamp|version|\bzip"
    r"|bestell|rechnung|sendung|auftrag|commande|facture|pedido|factura|ordine|заказ|注文|订单"
    r"|訂單|运单|주문"
)
_FILLER = (
    r"(?:[^\W\d]{0,10}\b|[番号號码碼は是为]*)(?:\W|\b(?:numbers?|no|nr|id|is|was|ist|es|est)\b)*$"
)
_SAYS_OTHER = re.compile(f"(?:{_OTHER_WORDS}){_FILLER}")
_SAYS_PHONE = re.compile(f"(?:{_PHONE_WORDS}){_FILLER}")
_HINTS_PHONE = re.compile(_PHONE_WORDS)
_SAYS_CARD = re.compile(
    rf"(?:card|\bpan\b|\bcc\b|visa|amex|karte|carte|tarjeta|cartão|карт|カード|卡|카드){_FILLER}"
)
_NO_PHONE = re.compile(
    r"(?:\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2(?:\d\d){1,2})(?: .*)?"  # a date
    r"|[12]?\d?\d(?:\.[12]?\d?\d){3}|\+?\d+\.\d+|\d{5}-\d{4}"  # an IP address, a decimal, a ZIP
    r"|.* \d"  # the digit is the next word, as in "3 times"
)
_PHONE_LAYOUT = re.compile(
    r"(?:1[ .-]?)?(?:\(\d{3}\) ?-?|\d{3}[ .-])\d{3}[ .-]\d{4}|\(\d{2,4}\) ?\d{3,5}[ -]?\d{4}"
    r"|(?=.{11})\(?0\d{1,4}\)?(?:[ ./-]{1,3}\d{2,8}){1,4}"
)
_CARD_LAYOUT = re.compile(r"\d{13,19}|\d{4}(?:[ .-]\d{4,6}){2,3}(?:[ -]\d{1,3})?")
_ISSUED = re.compile(r"(?:4|5[1-5]|2[2-7]|35|6)\d+(?<=\d{16})|3[47]\d{13}|3[068]\d{12}")
_TEST_CARDS = {"4": "400000", "34": "343434", "37": "378282", "35": "353011", "3": "305693"}
_TEST_CARDS |= {"62": "620000", "6": "601111", "": "555555"}
# A number without a country code is taken to be of the first of these that it fits best.
_REGIONS = ("US", "GB", "FR", "DE", "JP", "CN", "IN", "ES", "BR", "AU", "IT", "RU", "KR", "MX")
_PERSONAL_LINES = (
    phonenumbers.PhoneNumberType.MOBILE,
    phonenumbers.PhoneNumberType.FIXED_LINE,
    phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE,
)
_PERFECT_FIT = 4
_FICTIONAL = {
    "US": ("20255501", "21255501", "31255501", "61755501"),
    "CA": ("61355501", "41655501"),
    "GB": ("2079460",),
    "FR": ("19900", "26191", "35301", "46571", "53649"),
    "DE": ("3023125", "17139200", "176040690"),
    "AU": ("25550",),
}


class Number(NamedTuple):
    kind: str
    digits: str  # without a country code, or what is dialled before a national number
    region: str = ""
    country_code: str = ""


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)


@lru_cache(maxsize=16)
def is_named(before: str) -> bool:
    """Whether the words before a number say that it is a phone's or a card's."""
    return bool(_SAYS_PHONE.search(before) or _SAYS_CARD.search(before))


@lru_cache(maxsize=16)
def is_called_otherwise(before: str) -> bool:
    """Whether they say that it is something else, such as an order's."""
    return bool(_SAYS_OTHER.search(before)) and not is_named(before)


def read_number(written: str, before: str) -> Number | None:
    """Returns the phone or card number that is written so, after these words in lower case."""
    digits = digits_of(written)
    if _NO_PHONE.fullmatch(written):
        return None
    if written.lstrip("(").startswith("+"):
        return _phone("+" + written.lstrip("(+"), is_sure=len(digits) <= 11 and is_named(before))
    if is_called_otherwise(before) and not written.startswith("("):
        return None
    if len(digits) >= 13 and _CARD_LAYOUT.fullmatch(written):
        is_mistyped = len(digits) == 16 and _SAYS_CARD.search(before)
        if is_mistyped or (_ISSUED.fullmatch(digits) and luhn.is_valid(digits)):
            return Number(CARD, digits)
    if _SAYS_PHONE.search(before) or _PHONE_LAYOUT.fullmatch(written):
        return _phone(written, is_sure=len(digits) <= 11 and not written.startswith("00"))
    if len(digits) >= 9 and _HINTS_PHONE.search(before):
        return _phone(written, is_sure=False)
    return None


@lru_cache(maxsize=1024)
def _phone(written: str, *, is_sure: bool) -> Number | None:
    """With `is_sure`, a number counts even if no country has given it out."""
    ways: list[tuple[str, str | None]] = [("+" + written.lstrip("+"), None)]
    if "+" not in written:
        ways = [(written, region) for region in _REGIONS] + ways
    best, best_fit = None, -1
    for text, assumed in ways:
        with suppress(phonenumbers.NumberParseException):
            reading = phonenumbers.parse(text, assumed)
            if (fit := _fit(reading, written)) > best_fit:
                best, best_fit = reading, fit
        if best_fit == _PERFECT_FIT:
            break
    if best is None:
        return None
    is_sure = is_sure or ("+" in written and phonenumbers.is_possible_number(best))
    if not is_sure and not best_fit:
        return None
    code = best.country_code or 0
    region = phonenumbers.region_code_for_number(best)
    region = region or phonenumbers.region_code_for_country_code(code)
    return Number(PHONE, str(best.national_number), region, str(code))


def _fit(reading: phonenumbers.PhoneNumber, written: str) -> int:
    """Says how well a reading fits: 0 if it's no valid number, most if its country writes it so."""
    if not phonenumbers.is_valid_number(reading):
        return 0
    usual = phonenumbers.format_number(reading, phonenumbers.PhoneNumberFormat.NATIONAL)
    if usual.startswith("0") and digits_of(written) == str(reading.national_number):
        return 0  # it lacks the country's leading zero
    is_personal = phonenumbers.number_type(reading) in _PERSONAL_LINES
    return 1 + 2 * is_personal + (re.findall(r"\d+", usual) == re.findall(r"\d+", written))


def made_up(number: Number) -> Iterator[str]:
    """Yields digits to stand for such a number. They owe it only its length and its issuer."""
    length = len(number.digits)
    if number.kind == CARD:
        start = next(test for real, test in _TEST_CARDS.items() if number.digits.startswith(real))
        for serial in count(1):
            body = start + str(serial).zfill(length - len(start) - 1)
            yield body + luhn.calc_check_digit(body)
    for start in [*_valid_starts(number.region, length), "55501"[: length - 2], "5", ""]:
        width = length - len(start)
        for serial in range(1, 10**width):
            yield start + str(serial).zfill(width)


@cache
def _valid_starts(region: str, length: int) -> list[str]:
    """Returns the first digits of ranges of a country's numbers, the fictional ones first."""
    starts = list(_FICTIONAL.get(region, ()))
    for kind in _PERSONAL_LINES:
        if example := phonenumbers.example_number_for_type(region, kind):
            starts.append(str(example.national_number)[: length - 3])
    code = phonenumbers.country_code_for_region(region)
    valid = []
    for start in starts:
        first = phonenumbers.PhoneNumber(code, int(start.ljust(length, "0")))
        if len(start) < length and phonenumbers.is_valid_number(first):
            valid.append(start)
    return valid
