"""Reading a caller's JSON and parameters, with refusals that say what would be accepted."""

import codecs
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from duecall.errors import BadRequest, shown

T = TypeVar("T")

_AT = re.compile(r" - at `\$(.*)`$")
_STEP = re.compile(r"\.(\w+)|\[(\d+|\.\.\.)\]")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`$", re.DOTALL)
_MISSING = re.compile(r"Object missing required field `(.*)`$")


def from_json(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    if isinstance(data, bytes):
        data = data.removeprefix(codecs.BOM_UTF8)
    try:
        try:
            value: T = _decoder(cast(Any, shape)).decode(data)
        except msgspec.ValidationError as error:
            raise _explain(error, shape, _LOOSE.decode(data), {}) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(f"body: it is not valid JSON ({error})") from None
    except RecursionError:
        raise BadRequest("body: its JSON is nested too deeply") from None
    return value


def from_text(values: Mapping[str, str], shape: type[T], names: Mapping[str, str] = {}) -> T:
    """From a query or from headers. `names` has the caller's names for the shape's fields."""
    try:
        value: Any = msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(
            _explain(error, shape, values, names).message.removesuffix(" or null")
        ) from None
    if "null" in map(str.lower, values.values()):
        for field in msgspec.structs.fields(value):
            if (name := field.encode_name) in values and getattr(value, field.name) is None:
                raise BadRequest(f"{names.get(name, name)}: 'null' is not a value; leave it out")
    return cast(T, value)


def unknown(what: str, name: str, known: Collection[str]) -> BadRequest:
    by_folded = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].lower(), by_folded, 1, 0)
    hint = f"the nearest is {by_folded[nearest[0]]}" if nearest else "this call takes none"
    return BadRequest(f"{shown(name)} is not a known {what}; {hint}")


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


_LOOSE = msgspec.json.Decoder(float_hook=float)


def _explain(
    error: msgspec.ValidationError, shape: type, value: Any, names: Mapping[str, str]
) -> BadRequest:
    """Follow the error's path through both the shape and the value."""
    at = _AT.search(str(error))
    problem, path = (str(error)[: at.start()], at[1]) if at else (str(error), "")
    expected: Any = inspect.type_info(shape)
    for name, index in _STEP.findall(path):
        if index == "..." or type(value) is not (dict if name else list):
            break
        if name:
            expected = _fields(expected).get(name)
            value = cast(Any, value).get(name)
        else:
            expected = next(
                (t.item_type for t in _options(expected) if hasattr(t, "item_type")), None
            )
            value = value[int(index)] if int(index) < len(value) else None
    field = path.removeprefix(".").partition("[...]")[0]
    inside = f"{field}." if field else ""
    if found := _UNKNOWN.match(problem):
        return BadRequest(
            f"{inside}{found[1][:100]}: {unknown('field', found[1], _fields(expected))}"
        )
    if found := _MISSING.match(problem):
        return BadRequest(f"{inside}{found[1]}: it is required")
    accepted = " or ".join(dict.fromkeys(_describe(option) for option in _options(expected)))
    # Anything but a plain value may have a credential somewhere inside.
    plain = not isinstance(value, dict | list) and not field.endswith("headers")
    given = shown(value) if plain else "its value"
    return BadRequest(f"{names.get(field, field) or 'body'}: {given} is not {accepted}")


def _options(expected: Any) -> list[Any]:
    if isinstance(expected, inspect.Metadata):
        return _options(expected.type)
    if isinstance(expected, inspect.UnionType):
        return [option for member in expected.types for option in _options(member)]
    return [expected]


def _fields(expected: Any) -> dict[str, Any]:
    return {f.encode_name: f.type for t in _options(expected) for f in getattr(t, "fields", ())}


def _describe(expected: Any) -> str:
    match expected:
        case inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case inspect.IntType(ge=least, le=most) | inspect.FloatType(ge=least, le=most):
            kind = "a whole number" if isinstance(expected, inspect.IntType) else "a number"
            return f"{kind} from {least} to {most}"
        case inspect.StrType(max_length=most):
            return f"text of up to {most} characters without NUL" if most else "text"
        case inspect.BoolType():
            return "true or false"
        case inspect.NoneType():
            return "null"
        case inspect.BytesType():
            return "text in Base64"
        case inspect.DictType():
            return "an object whose values are text or lists of text"
        case inspect.StructType():
            return "an object"
    return "a list"
