"""Has a release fill a store of each kind, kills it, and keeps the files for test_stored_format.py.

    KILN_BINARY=RELEASE PYTHONPATH=tests/http python tests/http/stored/release_stores.py FOLDER

format_1/ is from the release ea5b533, and never changes. A new format gets a folder of its own.
release_tenants.py does the same for tenants, keys and usage.
"""

import hashlib
import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import Server, encode
from stores import Redis, marked, occupied, result, submit, wait_for_claim, wait_for_sweep
from wire import config, key_of, tenant

TENANTS = config(tenant("acme"), tenant("other"))
DELETED = b"<deleted before the upgrade>"
QUEUED = {"claimed": 2, "queued": 3, "queued in pieces": 800}  # each key's rows


def pattern(rows):
    """It compresses well, and yet no two pieces of it are alike."""
    return (np.arange(rows * 3000) % 251).astype(np.uint8).reshape(rows, 1000, 3)


def describe(client, key, path):
    job = {"key": key, "shown": client.get(path).json()}
    if job["shown"]["state"] == "succeeded":
        job["sha256"] = hashlib.sha256(result(client, path).expect().body).hexdigest()
    elif key not in QUEUED:
        job["detail"] = json.loads(result(client, path).body)["detail"]
    return job


def fill_and_kill(server, folder):
    acme, other = (server.with_key(key_of(name)) for name in ("acme", "other"))
    png = encode(pattern(8), "PNG")
    paths = {
        "image": submit(acme, png, "resize", key="image", width=16, format="webp"),
        "json": submit(acme, png, "info", key="json"),
        "in pieces": submit(acme, pattern(800), key="in pieces"),
        "failed": submit(acme, png[: len(png) // 2], key="failed"),
    }
    others = submit(other, png, key="image")
    deleted = submit(acme, marked(DELETED, 5 * 2**20), axis="vertical")
    for path in (*paths.values(), deleted):
        result(acme, path)
    result(other, others).expect()
    with occupied(server):
        for key, rows in QUEUED.items():
            paths[key] = submit(acme, pattern(rows), key=key, axis="both")
        wait_for_claim(acme, paths["claimed"])
        paths["cancelled"] = submit(acme, key="cancelled")
        acme.delete(paths["cancelled"]).expect(200)
        acme.delete(deleted).expect(204)
        if (folder / "jobs.db").exists():
            wait_for_sweep(folder)
        jobs = {
            "acme": [describe(acme, key, path) for key, path in paths.items()],
            "other": [describe(other, "image", others)],
        }
        server.kill()
    return jobs


def write(out, fill, folder, names, *flags, before_copy=lambda: None):
    flags += ("--job-ttl-seconds", str(2**32 - 1), "--replica", "released")
    with Server(*flags, config=TENANTS, workers=1) as server:
        shown = fill(server, folder)
    before_copy()
    out.mkdir(parents=True)
    (out / "shown.json").write_text(json.dumps(shown) + "\n")
    for name in names:
        (out / f"{name}.xz").write_bytes(lzma.compress((folder / name).read_bytes()))


def write_both(out, fill, *more_flags):
    with tempfile.TemporaryDirectory() as name:
        write(
            out / "sqlite",
            fill,
            Path(name),
            ["jobs.db", "jobs.db-wal"],
            "--data-dir",
            name,
            *more_flags,
        )
    with tempfile.TemporaryDirectory() as name, Redis(name, "--rdbcompression", "no") as redis:
        flags = ("--store", redis.url, *more_flags)
        write(
            out / "redis",
            fill,
            Path(name),
            ["dump.rdb"],
            *flags,
            before_copy=lambda: redis.command("SAVE"),
        )


if __name__ == "__main__":
    write_both(Path(sys.argv[1]), fill_and_kill)
