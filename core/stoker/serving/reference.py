"""The page at /docs. FastAPI's own fetches its scripts from the internet, which a plant's network may lack."""

import json
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem}"
    "table{border-collapse:collapse;width:100%}td,th{text-align:left;padding:.2rem .6rem;border-bottom:1px solid #8884}"
    "td:first-child{font-family:monospace;white-space:nowrap}pre{white-space:pre-wrap;background:#8882;padding:.6rem}"
)
_MOST_OPEN = 40


def reference_page(document: Mapping[str, Any]) -> str:
    """The OpenAPI document as tables."""
    calls = (
        (f"{method.upper()} {path}", call["summary"])
        for path, methods in document["paths"].items()
        for method, call in methods.items()
    )
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">',
        f'<meta name="viewport" content="width=device-width"><title>Stoker API</title><style>{_STYLE}</style>',
        f"<h1>Stoker API</h1><p>{escape(document['info']['description'])} Tools can read",
        '<a href="openapi.json">openapi.json</a>. <a href="./">Try the models</a>.</p>',
        _table(("Call", "What it does"), calls),
    ]
    for name, schema in document["components"]["schemas"].items():
        fields, required = schema["properties"], set(schema["required"])
        rows = (
            (field, _type(facts), "" if field in required else "optional", facts.get("description", ""))
            for field, facts in fields.items()
        )
        parts += [f"<h2>{escape(name)}</h2><details{' open' * (len(fields) <= _MOST_OPEN)}>"]
        parts += [f"<summary>{len(fields)} fields</summary>", _table(("Field", "Type", "", "Meaning"), rows)]
        parts += [f"<pre>{escape(json.dumps(example))}</pre>" for example in schema.get("examples", ())]
        parts += ["</details>"]
    return "\n".join(parts)


def _type(facts: Mapping[str, Any]) -> str:
    return facts["type"] if isinstance(facts["type"], str) else facts["type"][0]


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(f"<th>{heading}" for heading in headings)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}" for cell in row) for row in rows)
    return f"<table><tr>{head}{body}</table>"
