"""`/openapi.json`, and `/docs`, which is rendered from it. Each is built when first asked for."""

from functools import cache
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from duecall.errors import BY_STATUS
from duecall.shapes.base import to_json

Json = dict[str, Any]

_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


@cache
def _document() -> bytes:
    from duecall.api.openapi.document import document

    return to_json(document())


@cache
def _page() -> str:
    from jinja2 import Environment
    from markdown_it import MarkdownIt
    from markupsafe import Markup

    from duecall.api.openapi.document import document

    markdown = MarkdownIt("commonmark", {"html": False})
    jinja = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["prose"] = lambda text: Markup(markdown.render(text or ""))
    jinja.filters["phrase"] = lambda text: Markup(markdown.renderInline(text or ""))
    template = jinja.from_string((files(__package__) / "reference.html").read_text("utf-8"))
    api = document()
    statuses = {error.__name__: status for status, error in BY_STATUS.items()}
    return template.render(api=api, calls=_calls(api), statuses=statuses)


def _calls(api: Json) -> list[Json]:
    """The operations. Those of one path that say the same, as `/schedule`'s do, are shown once."""
    calls: dict[tuple[str, str], Json] = {}
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            call = operation | {"path": path, "methods": [], "body_methods": []}
            call = calls.setdefault((path, operation["summary"]), call)
            call["methods"].append(method.upper())
            if "requestBody" in operation:
                call["body_methods"].append(method.upper())
    return list(calls.values())


# Plain functions run on a thread, so that building either holds up no other call.
def _serve_document(_: Request) -> Response:
    return Response(_document(), 200, _HEADERS, "application/json")


def _serve_page(_: Request) -> Response:
    return Response(_page(), 200, _HEADERS, "text/html")


ROUTES = [Route("/openapi.json", _serve_document), Route("/docs", _serve_page)]
