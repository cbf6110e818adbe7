"""The flags that the benchmark scripts share, and the server that those flags describe."""

import argparse
import math
import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from harness import Server, binary_path

T = TypeVar("T")


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """A flag's type, such as positive(int)."""

    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number


def add_selection(parser: argparse.ArgumentParser, flag: str, choices: Iterable[str]) -> None:
    """A flag that picks names, joined by commas. Its value is a list in the choices' order."""
    known = list(choices)

    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    parser.add_argument(flag, type=names, default=known, help=f"any of {','.join(known)} (all)")


def rows_with(words: str, rows: Mapping[str, T]) -> dict[str, T]:
    """The rows whose names have any of the comma-separated words, in any case."""
    wanted = words.lower().split(",")
    return {name: row for name, row in rows.items() if any(w in name.lower() for w in wanted)}


def make_parser(script: str, description: str | None) -> argparse.ArgumentParser:
    """With --binary, --devices and --server-flags. Read it with parse()."""
    parser = argparse.ArgumentParser(
        prog=f"tests/bench/run {script}".strip(), description=description
    )
    add = parser.add_argument
    add("--binary", help="the kiln to time (KILN_BINARY, or build/kiln)")
    add("--devices", default="auto", help="as for kiln serve (%(default)s)")
    add("--server-flags", default="", help="more flags, as in --server-flags='--workers 12'")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Also points the harness at --binary."""
    options = parser.parse_args()
    if options.binary:
        os.environ["KILN_BINARY"] = options.binary
    if not binary_path().is_file():
        parser.error(f"there is no {binary_path()}: build Kiln, or give --binary")
    return options


def start_server(options: argparse.Namespace, **settings: Any) -> Server:
    """With Kiln's default number of workers. `settings` are Server's, and override the flags."""
    devices = [] if options.devices == "auto" else options.devices.split(",")
    arguments: dict[str, Any] = {"devices": devices, "workers": None, **settings}
    return Server(*shlex.split(options.server_flags), **arguments)
