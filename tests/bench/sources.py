"""The part of the benchmark whose photos Kiln fetches, beside the same photos as uploads."""

import base64
import contextlib
import hmac
import re
import resource
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import Server, binary_path, wait_until
from jobs import THUMBNAIL_TARGET
from load import ADMIN_KEY, Exchange, Measurement, Request, key_of
from opencv_jobs import THUMBNAIL_WIDTH
from report import Note, UnavailableError, cpu_time, ratio
from samples import QUALITY
from session import Session

NAMES = 120  # so many that requests seldom share a fetch, which would flatter the figures
STALLED = 1000
SIGNING_KEY, SALT = b"key-of-the-benchmark", b"salt"
LEAST_SHARES = {"a folder": 0.85, "HTTP": 0.6}


@contextlib.contextmanager
def _origins(session: Session) -> Iterator[tuple[str, str]]:
    """A folder and a static server's URL. In both, the name N is photo N, modulo their number."""
    program = binary_path().parent / "tests/bench_static_server"
    if not program.exists():
        raise UnavailableError(f"it needs {program}")
    with tempfile.TemporaryDirectory(prefix="kiln-photos-") as folder:
        files = [Path(folder, str(number)) for number in range(len(session.photos))]
        for file, photo in zip(files, session.photos, strict=True):
            file.write_bytes(photo.file)
        for number in range(len(files), NAMES):
            Path(folder, str(number)).hardlink_to(files[number % len(files)])
        pipe = subprocess.PIPE
        with subprocess.Popen([program, *files], stdin=pipe, stdout=pipe) as origin:
            assert origin.stdout
            yield folder, f"http://127.0.0.1:{int(origin.stdout.readline())}/"


def _serve(session: Session, folder: str, *urls: str) -> Server:
    delivery = {
        "signing": [{"key": SIGNING_KEY.hex(), "salt": SALT.hex()}],
        "sources": ["local:///", *urls],
        "local_root": folder,
        "fetch_timeout_ms": 120_000,
    }
    tenants: list[dict[str, Any]] = [
        {"id": name, "keys": [key_of(name)], "delivery": delivery} for name in ("shop", "stuck")
    ]
    config = {"admin_keys": [ADMIN_KEY], "tenants": tenants}
    return session.serve(config=config, key=key_of("shop"))


def _signed_get(url: str) -> Request:
    path = f"/rs:fit:{THUMBNAIL_WIDTH}:0/q:{QUALITY}/plain/{url}@jpg"
    digest = hmac.digest(SIGNING_KEY, SALT + path.encode(), "sha256")
    signature = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    return Request(f"/img/shop/{signature}{path}", b"", method="GET")


def _post_source(url: str) -> Request:
    return Request(f"{THUMBNAIL_TARGET}&source={url}", b"")


def _exchanges(
    session: Session, server: Server, request_for: Callable[[str], Request], prefix: str
) -> list[Exchange]:
    """A signed URL cannot name a device, so the server must have only one."""
    if len(server.devices) != 1:
        raise UnavailableError("it needs Kiln on one device")
    requests = [request_for(f"{prefix}{number}") for number in range(NAMES)]
    bodies = [request.send(server).body for request in requests[: len(session.photos)]]
    session.verify("thumbnail", session.photos, bodies)
    return [Exchange(it, [bodies[number % len(bodies)]]) for number, it in enumerate(requests)]


def _metric(server: Server, name: str, tenant: str) -> float:
    text = server.with_key(ADMIN_KEY).get("/metrics").expect().body.decode()
    return sum(map(float, re.findall(rf'^{name}{{tenant="{tenant}".* (\S+)$', text, re.MULTILINE)))


def _rates(runs: Sequence[Measurement]) -> list[float]:
    return [run.per_second for run in runs]


def _compare_with_uploads(session: Session, server: Server, url: str) -> None:
    sides = {"uploads": session.exchanges(server, "thumbnail")}
    for place, prefix in {"a folder": "local:///", "HTTP": url}.items():
        sides[f"source= from {place}"] = _exchanges(session, server, _post_source, prefix)
        sides[f"signed GETs from {place}"] = _exchanges(session, server, _signed_get, prefix)
    session.warm_up(server, sides["signed GETs from HTTP"])
    rounds = [
        {name: session.run(server, exchanges) for name, exchanges in sides.items()}
        for _ in range(session.options.repeats)
    ]
    uploads = _rates([runs["uploads"] for runs in rounds])
    for name in sides:
        runs = [of_round[name] for of_round in rounds]
        notes = [cpu_time([run.cpu_ms for run in runs])]
        if least := LEAST_SHARES.get(name.partition(" from ")[2]):
            notes.append(ratio(_rates(runs), uploads, "{} of uploads", session.on_cuda(least)))
        session.report.figure(f"{name}, a second", _rates(runs), *notes)
    shared = _metric(server, "kiln_fetches_shared_total", "shop")
    share = shared / _metric(server, "kiln_fetches_total", "shop")
    session.report.figure("per cent of fetches that were shared", [100 * share])


@contextlib.contextmanager
def _stalled_fetches(server: Server, silent_url: str) -> Iterator[None]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    headers = {"Authorization": f"Bearer {key_of('stuck')}"}

    def are_all_stalled() -> bool:
        return _metric(server, "kiln_fetches_in_flight", "stuck") == STALLED

    with contextlib.ExitStack() as clients:
        for number in range(STALLED):
            client = clients.enter_context(contextlib.closing(server.connect()))
            target = f"{_post_source(f'{silent_url}{number}').target}&timeout_ms=120000"
            client.request("POST", target, headers=headers)
        wait_until(are_all_stalled, "the fetches to stall")
        yield
        if not are_all_stalled():
            raise RuntimeError("some fetches did not stay stalled")


def _compare_beside_stalls(session: Session, server: Server, url: str, silent_url: str) -> None:
    exchanges = _exchanges(session, server, _signed_get, url)

    def measure() -> tuple[list[float], list[float]]:
        alone = session.runs(server, exchanges, connections=1)
        return _rates(session.runs(server, exchanges)), [run.median_ms for run in alone]

    calm_rates, calm_ms = measure()
    with _stalled_fetches(server, silent_url):
        rates, lone_ms = measure()
    for name, values, slowdown in (
        ("a second", rates, ratio(calm_rates, rates, "", None)),
        ("median ms alone", lone_ms, ratio(lone_ms, calm_ms, "", None)),
    ):
        note = Note(slowdown.value, "{} times slower", most=1.5)
        session.report.figure(f"beside {STALLED} stalled, {name}", values, note)


def time_sources(session: Session) -> None:
    with (
        _origins(session) as (folder, url),
        socket.create_server(("127.0.0.1", 0), backlog=STALLED) as silent,  # it accepts nobody
    ):
        silent_url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        with _serve(session, folder, url, silent_url) as server:
            _compare_with_uploads(session, server, url)
            _compare_beside_stalls(session, server, url, silent_url)
