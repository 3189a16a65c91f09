"""Reads the server's replies, including those of a server that is newer than these shapes."""

from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from duecall.shapes.base import read_instant

T = TypeVar("T")


def read_reply(body: bytes, shape: type[T]) -> T:
    """Returns the reply as `shape`. Raises `msgspec.DecodeError` if it is something else.

    A field that the shape does not have is ignored, and a word that it does not list, such as a
    new status, is kept as text.
    """
    try:
        return cast(T, _decoder(cast(Any, shape)).decode(body))
    except msgspec.ValidationError:
        return cast(T, _convert(msgspec.json.decode(body), shape))


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=read_instant)


def _convert(value: Any, expected: Any) -> Any:
    """Converts as msgspec does, and goes part by part where msgspec finds something unknown."""
    try:
        return msgspec.convert(value, expected, dec_hook=read_instant)
    except msgspec.ValidationError:
        kind, inner = get_origin(expected), get_args(expected)
        if kind in (Union, UnionType):
            return _convert(value, next(option for option in inner if option is not NoneType))
        if kind is Literal and isinstance(value, str):
            return value
        if kind in (list, tuple) and isinstance(value, list):
            return kind(_convert(one, inner[0]) for one in value)
        if kind is dict and isinstance(value, dict):
            return {_convert(key, inner[0]): _convert(one, inner[1]) for key, one in value.items()}
        if isinstance(expected, msgspec.StructMeta) and isinstance(value, dict):
            fields = [f for f in _fields(expected) if f.required or f.encode_name in value]
            if all(f.encode_name in value for f in fields):
                return expected(**{f.name: _convert(value[f.encode_name], f.type) for f in fields})
        raise


_fields = cache(msgspec.structs.fields)
