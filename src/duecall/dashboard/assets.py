"""Scripts and styles. Their URLs change with their content, so browsers keep them for good."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from duecall.errors import NotFound, shown

_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    found = (files("duecall.dashboard") / "static").iterdir()
    return {file.name: file.read_bytes() for file in found if PurePath(file.name).suffix in _TYPES}


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name], 6)


@cache
def asset_url(name: str) -> str:
    """Returns the URL of a static file, which changes whenever the file does."""
    return f"/ui/static/{name}?v={hashlib.sha256(_files()[name]).hexdigest()[:10]}"


async def _serve(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _files():
        raise NotFound(f"There is no file {shown(name)}")
    headers = {"cache-control": "max-age=31536000, immutable", "vary": "accept-encoding"}
    body = _files()[name]
    if "gzip" in request.headers.get("accept-encoding", ""):
        body, headers["content-encoding"] = _compressed(name), "gzip"
    return Response(body, 200, headers, _TYPES[PurePath(name).suffix])


ROUTE = Route("/ui/static/{name}", _serve)
