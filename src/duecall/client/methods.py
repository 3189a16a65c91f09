"""Decorators that make one definition a method of both clients, with the right type on each."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from duecall.client.exchange import Flow

if TYPE_CHECKING:
    from duecall.client.asynchronous import AsyncClient
    from duecall.client.blocking import Client

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Pages = Iterator[Flow[list[T]]]
"""A flow for each page. The next is asked for only once the last has run."""


class _Call(Protocol[P, T_co]):
    @overload
    def __get__(self, client: "Client", owner: type, /) -> Callable[P, T_co]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type, /
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


class _Listing(Protocol[P, T_co]):
    @overload
    def __get__(self, client: "Client", owner: type, /) -> Callable[P, Iterator[T_co]]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type, /
    ) -> Callable[P, AsyncIterator[T_co]]: ...


def call(define: Callable[Concatenate[Any, P], Flow[T]]) -> _Call[P, T]:
    """The method gives the flow's result: at once on `Client`, awaited on `AsyncClient`."""

    @wraps(define)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> object:
        return self._run(define(self, *args, **kwargs))

    return cast("_Call[P, T]", method)


def listing(define: Callable[Concatenate[Any, P], Pages[T]]) -> _Listing[P, T]:
    """The method gives an iterator, plain or asynchronous, that fetches pages as it goes."""

    @wraps(define)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> object:
        return self._iterate(define(self, *args, **kwargs))

    return cast("_Listing[P, T]", method)
