#!/usr/bin/env python3
"""Writes operations.md from a server's description of its operations:

curl -fsS localhost:8080/v1/ops | docs/write_operations.py > docs/reference/operations.md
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
`POST /v1/pipeline`. The [API reference](api.md) covers requests, and the options that every job
takes, such as `format` and `quality`. `GET /v1/ops` returns this reference as JSON.

```sh
curl -fsS --data-binary @in.jpg 'localhost:8080/v1/ops/blur?sigma=2' -o out.jpg
```

Most operations return an image. An *analysis* returns JSON, with `op`, the image's `width` and
`height`, and the fields that its section lists. [Pixels](#pixels) has the rules that all share.
"""

PIXELS = """\
## Pixels

Every operation accepts every depth, with 1 to 4 channels: grey, grey and alpha, RGB or RGBA. It
keeps the depth and channels, unless its section says otherwise. Given the same input pixels, it
gives the same result on every device.

Coordinates refer to the upright image that the step receives. Pixel centres lie on whole numbers,
starting from 0 at the top left.

| Depth | Black | White, and opaque alpha |
| --- | --- | --- |
| `u8` | 0 | 255 |
| `u16` | 0 | 65535 |
| `s16` | -32768 | 32767 |
| `f32` | 0 | 1 |

Alpha is straight, not premultiplied, and 0 or less is transparent. The last channel of an array may
be [a band of data](formats.md#arrays-with-a-band) instead. Filters work on the stored values, not
in linear light. When an operation or a format needs another kind of pixel, these rules apply:

- Colour is converted to grey as by [`gray`](#gray). Grey is converted to colour by repeating it.
- An analysis that works in grey reads a JPEG's luma channel directly, unless an earlier step has
  changed the image.
- A change of depth preserves black and white. Integer results are rounded and clipped, and NaN
  becomes black.
- A new alpha channel is opaque.

No parameter may be NaN or infinite. A colour is `RRGGBB` or `RRGGBBAA` in hexadecimal, or a name
such as `white` or `transparent`, whatever the image's depth.
"""

# The page's sections. An operation that is not listed here goes in a last one.
GROUPS = {
    "Size and geometry": "resize crop pad trim flip rotate warp undistort pyr_down pyr_up",
    "Tone and colour": "gray adjust levels equalize threshold",
    "Filters": "blur sharpen median morphology pixelate canny",
    "Watermarks and captions": "overlay text",
    "Conversion": "convert tensor",
    "Describing an image": "info histogram placeholder hash",
    "Finding things": "match components corners features segments",
    "Motion": "align track flow",
}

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
        # Members that repeat the list's own siblings, as a clip's frames do, are listed once.
        members = [member for member in inner.get("fields", []) if member not in fields]
        rows += field_rows(members, name + ".")
    return rows


def filled(text: str, indent: str = "") -> str:
    # A line must not start with what Markdown takes for a list or a quotation.
    glued = re.sub(r" (?=([-+*]|\d+[.)]) |>)", "\0", text)
    lines = textwrap.fill(
        glued, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace("\0", " ") + "\n"


def wrapped(paragraph: str) -> str:
    if paragraph.startswith("|"):
        return paragraph.strip() + "\n"
    if paragraph.startswith("- "):
        return "".join(filled(item, "  ") for item in paragraph.splitlines())
    return filled(paragraph)


def section_of(op: Description) -> list[str]:
    blocks = [f"### {op['name']}\n", wrapped(op["summary"])]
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
        blocks.append(f"Extra form parts: {', '.join(parts)}.\n")
    if "results" in op:
        blocks.append(table(["Reply field", "Type", "Meaning"], field_rows(op["results"])))
    return blocks + [wrapped(text) for text in op.get("details", "").split("\n\n") if text]


def grouped(ops: list[Description]) -> dict[str, list[Description]]:
    left = {op["name"]: op for op in ops}
    groups = {title: [left.pop(name) for name in names.split()] for title, names in GROUPS.items()}
    return groups | ({"Other operations": list(left.values())} if left else {})


def page_of(ops: list[Description]) -> str:
    index, sections = [], []
    for title, members in grouped(ops).items():
        sections.append(f"## {title}\n")
        for op in members:
            group = f"**{title}**" if op is members[0] else ""
            index.append([group, f"[`{op['name']}`](#{op['name']})", op["summary"]])
            sections += section_of(op)
    contents = table(["Group", "Operation", "What it does"], index)
    return "\n".join([INTRODUCTION, contents, PIXELS, *sections])


if __name__ == "__main__":
    sys.stdout.write(page_of(json.load(sys.stdin)["ops"]))
