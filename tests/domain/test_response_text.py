"""A response's body as text."""

import gzip
import tracemalloc
import zlib
from encodings.aliases import aliases
from random import Random

import brotli
import pytest

from duecall.domain.response import BodyText, body_text, status_message

PACKERS = [
    (b"gzip", gzip.compress),
    (b"br", lambda body: brotli.compress(body, quality=4)),
    (b"X-GZIP", gzip.compress),
    (b"deflate", zlib.compress),
    (b"deflate", lambda body: zlib.compress(body, wbits=-15)),
    (b"deflate, gzip", lambda body: gzip.compress(zlib.compress(body))),
]


def coded(coding):
    return ((b"content-encoding", coding),)


def typed(charset):
    return ((b"content-type", b"text/plain; Charset=" + charset),)


@pytest.mark.parametrize(("coding", "pack"), PACKERS)
def test_any_start_of_a_compressed_body_gives_a_start_of_its_text(coding, pack):
    random = Random(1)
    text = random.randbytes(3000).hex()
    packed = pack(text.encode())
    assert body_text(coded(coding), packed, 6000) == BodyText(text, False)
    assert body_text(coded(coding), packed, 5999) == BodyText(text[:-1], True)
    for size in random.sample(range(200, len(packed)), 30):
        start = body_text(coded(coding), packed[:size], 6000).text
        assert start and text.startswith(start)


@pytest.mark.parametrize(("coding", "pack"), [*PACKERS[:2], PACKERS[-1]])
def test_a_body_that_unpacks_to_a_huge_one_costs_only_the_limit(coding, pack):
    packed = pack(b"a" * 10_000_000)
    tracemalloc.start()
    body = body_text(coded(coding), packed, 16_384)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert body == BodyText("a" * 16_384, True)
    assert peak < 500_000


@pytest.mark.parametrize("coding", [b"gzip", b"utf-8", b"\xff", b"gzip," * 99 + b"gzip"])
def test_a_false_coding_is_ignored(coding):
    assert body_text(coded(coding), b"not packed", 100).text == "not packed"


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [(b"ISO-8859-1", "latin-1"), (b'"utf-16"', "utf-16"), (b"nonsense", "utf-8"), (b"", "utf-8")],
)
def test_the_declared_charset_is_used(charset, encoding):
    assert body_text(typed(charset), "reçu".encode(encoding), 100).text == "reçu"


def test_no_charset_gives_text_that_json_cannot_carry():
    odd = ["unicode_escape", "raw_unicode_escape", "idna", "punycode", "undefined", "a\0"]
    for charset in {*aliases.values(), *odd}:
        assert body_text(typed(charset.encode()), b"ok \\ud800 +2AA- \xff", 100).text.encode()


def test_only_a_redirect_names_its_location():
    headers = ((b"location", b"https://al:hunter2@b.test/\x1b"),)
    assert status_message(500, headers) == "HTTP 500"
    assert status_message(304, ()) == "HTTP 304"
    assert status_message(308, headers) == (
        "HTTP 308 to https://al:***@b.test/\ufffd; redirects are not followed"
    )
