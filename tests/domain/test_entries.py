"""An entry of `/bulk` is read or refused, whatever its fields hold."""

from random import Random

from msgspec import Raw

from duecall.api.reading.items import ItemReader
from duecall.domain.guard import Guard
from duecall.domain.intake import Intake
from duecall.errors import BadRequest
from duecall.settings import Settings
from duecall.shapes.triggers import Item

VALUES = [
    *(b"null", b"true", b"4.0", b"-0.5", b"1e300", b"1e999", b"9" * 5000, b'""', b'"now"'),
    *(b'"\\ud800"', b'"\xff"', b"[]", b"[null]", b"[1, [2]]", b"{}", b'{"a": [1e999, null]}'),
    *(b'{"maxAttempts": 1e300}', b'{"maxDelaySeconds": 2.0, "jitter": null}', b'{"\\ud800": 1}'),
    b'{"content-type": "application/x-www-form-urlencoded"}',
]


def test_an_item_gives_a_draft_or_a_problem_at_its_position():
    random, intake, drafts = Random(1), Intake(Settings(), Guard(())), 0
    names = [name.encode() for name in Item.__struct_encode_fields__ if name != "url"]
    for _ in range(4000):
        fields = [b'"%b": %b' % (name, random.choice(VALUES)) for name in random.sample(names, 2)]
        raw = Raw(b'{"url": "https://a.test/", %b}' % b", ".join(fields))
        reader = ItemReader(intake, 1, 0)
        read = reader.read("upserts", [raw], Item, reader.upsert)
        drafts += len(read)
        try:
            reader.finish()
            problems = []
        except BadRequest as error:
            problems = error.problems
        assert [problem.steps[:2] for problem in problems] == ([] if read else [("upserts", 0)])
    assert 100 < drafts < 3900
