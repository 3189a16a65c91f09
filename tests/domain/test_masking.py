import pytest

from duecall.domain.masking import mask_headers, mask_url, parse_header_lines


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://al:hunter2@a.test/x", "https://al:***@a.test/x"),
        ("https://al:a:b@c@a.test/x@y", "https://al:***@a.test/x@y"),
        ("https://al@work:hunter2@a.test", "https://al@work:***@a.test"),
        ("https://a.test:8443/x?to=a:b@c", "https://a.test:8443/x?to=a:b@c"),
    ],
)
def test_a_urls_password_is_masked(url, masked):
    assert mask_url(url) == masked


@pytest.mark.parametrize(
    "name",
    [
        *("Authorization", "proxy-authorization", "Cookie", "set-cookie", "X-Api-Key", "apikey"),
        *("x-auth", "x-access-token", "client_secret", "x-password"),
    ],
)
def test_a_credential_is_masked(name):
    assert mask_headers([(name.encode(), b"hunter2")]) == {name.lower(): "***"}


def test_other_headers_are_shown_as_text_with_their_repeats():
    headers = [(b"x-a", b"1"), (b"x-author", "é".encode() + b"\xff"), (b"X-A", b"2")]
    assert mask_headers(headers) == {"x-a": ["1", "2"], "x-author": "é\ufffd"}


def test_header_lines_are_parsed():
    raw = b"A: 1\r\nB:\r\nC: x:y\r\n\tfolded\r\nnonsense\r\nA:2\n"
    assert parse_header_lines(raw) == [
        (b"a", b"1"),
        (b"b", b""),
        (b"c", b"x:y folded"),
        (b"a", b"2"),
    ]
    assert parse_header_lines(b"") == []
