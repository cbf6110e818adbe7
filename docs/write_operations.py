#!/usr/bin/env python3
"""Writes operations.md from a server's description of its operations:

curl -s localhost:8080/v1/ops | docs/write_operations.py > docs/reference/operations.md
"""

import json
import re
import sys
import textwrap
from typing import Any

INTRODUCTION = """\
# Operations

<!-- Made by write_operations.py from the tables in core/ops. Edit those, then run it. -->

Send one operation to `POST /v1/ops/NAME`, with its parameters in the query, or several to
`POST /v1/pipeline`. [api.md](api.md) covers requests, and the options that every job takes.
`GET /v1/ops` gives this reference as JSON. The reply of an analysis has `op`, the image's `width`
and `height`, and the fields in its table.

```sh
curl --data-binary @in.jpg 'localhost:8080/v1/ops/blur?sigma=2' -o out.jpg
```
"""

PIXELS = """\
## Pixels

Every operation takes every depth, with 1 to 4 channels: grey, grey and alpha, RGB or RGBA. For the
same input pixels, it gives the same bits on every device. Coordinates are those of the upright
image that the step received, with pixel centres on integers.

| Depth | Black | White, and opaque alpha |
| --- | --- | --- |
| `u8` | 0 | 255 |
| `u16` | 0 | 65535 |
| `s16` | -32768 | 32767 |
| `f32` | 0 | 1 |

An array's last channel may be [a band](formats.md#arrays-with-a-band), which is not alpha.
Alpha is straight, and 0 or less is transparent. Filters work on the stored values, without making
them linear. Where an operation or a format needs other pixels, these rules apply:

- Colour becomes grey as in [`gray`](#gray), and grey becomes colour by repeating it.
- A change of depth maps black to black and white to white. Into an integer depth it rounds and
  saturates, and NaN becomes black.
- New alpha is opaque.

No parameter may be NaN or infinite. A colour is `RRGGBB` or `RRGGBBAA` in hexadecimal, or a name
such as `white` or `transparent`, whatever the image's depth.
"""

NO_LIMIT = 2**31 - 1  # sizes are bounded by the image or by the server's limits instead
Description = dict[str, Any]


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def literal(value: object) -> str:
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"`{value}`" if isinstance(value, str) else f"{value:.10g}".replace("e+", "e")


def values_of(param: Description) -> str:
    if "choices" in param:
        return ", ".join(map(literal, param["choices"]))
    kind = str(param["type"]).replace("color", "colour")
    if param.get("min_count", 0) > 1 and param["min_count"] == param["max_count"]:
        kind = f"{param['min_count']} {kind}"
    if "min" not in param:
        return kind
    if param["max"] == NO_LIMIT:
        return f"{kind}, from {literal(param['min'])}"
    return f"{kind}, {literal(param['min'])} to {literal(param['max'])}"


def row_of(param: Description) -> list[str]:
    absent = "required" if param["required"] else ""
    default = literal(param["default"]) if "default" in param else absent
    return [literal(param["name"]), values_of(param), default, param["description"]]


def type_of(field: Description) -> str:
    if "items" in field:
        return f"list of {re.sub(r'^[a-z]+', lambda word: word[0] + 's', type_of(field['items']))}"
    return values_of(field)


def field_rows(fields: list[Description], prefix: str = "") -> list[list[str]]:
    """The members of a list's objects follow it, under names such as `corners[].x`."""
    rows = []
    for field in fields:
        name = prefix + field["name"]
        rows.append([literal(name), type_of(field), field["description"]])
        inner = field
        while "items" in inner:
            inner, name = inner["items"], name + "[]"
        rows += field_rows(inner.get("fields", []), name + ".")
    return rows


def wrapped(paragraph: str) -> str:
    """Tables and lists come with their own line breaks."""
    if "\n" in paragraph.strip():
        return paragraph.strip() + "\n"
    # A line must not start with what Markdown takes for a list or a quotation.
    glued = re.sub(r" (?=([-+*]|\d+[.)]) |>)", "\0", paragraph)
    lines = textwrap.fill(glued, 100, break_long_words=False, break_on_hyphens=False)
    return lines.replace("\0", " ") + "\n"


def section_of(op: Description) -> list[str]:
    blocks = [f"## {op['name']}\n", wrapped(op["summary"])]
    if op["params"]:
        rows = [row_of(param) for param in op["params"]]
        blocks.append(table(["Parameter", "Values", "Default", "Meaning"], rows))
    parts = [
        f"`{part['name']}` ({'required' if part['required'] else 'optional'}"
        + (f", up to {part['max_count']} times)" if "max_count" in part else ")")
        for part in op["parts"]
        if part["name"] != "image"
    ]
    if parts:
        blocks.append(f"Parts beside `image`: {', '.join(parts)}.\n")
    if "results" in op:
        blocks.append(table(["Reply field", "Type", "Meaning"], field_rows(op["results"])))
    return blocks + [wrapped(text) for text in op.get("details", "").split("\n\n") if text]


def page_of(ops: list[Description]) -> str:
    replies = {"image": "image", "analysis": "JSON"}
    ops = sorted(ops, key=lambda op: op["kind"] != "image")
    index = [[f"[`{op['name']}`](#{op['name']})", replies[op["kind"]], op["summary"]] for op in ops]
    blocks = [INTRODUCTION, table(["Operation", "Reply", "What it does"], index), PIXELS]
    return "\n".join(blocks + [block for op in ops for block in section_of(op)])


if __name__ == "__main__":
    sys.stdout.write(page_of(json.load(sys.stdin)["ops"]))
