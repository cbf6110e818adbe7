"""Loaded by Schemathesis. Random bytes are no image and no id, so most requests get real ones.

The first request to each operation is made a plain one that must succeed. Thus the document's
successful replies are all checked, whatever the seed.
"""

import uuid
import zlib
from pathlib import Path

import requests
import schemathesis

KEY = {"Authorization": "Bearer admin-key-for-tests"}
IMAGE = b"\x93NUMPY\x01\x00\x76\x00"
IMAGE += b"{'descr': '|u1', 'fortran_order': False, 'shape': (48, 48), }".ljust(117) + b"\n"
IMAGE += bytes(255 * ((x // 16 + y // 16) % 2) for y in range(48) for x in range(48))
IMAGE_PARTS = {"image", "next", "mask", "overlay", "template"}
NEW_CONTEXT = {"devices": ["cpu:0"]}

# What a job needs beside its image, by the last word of its path.
PLAIN_PARTS = {
    "track": ["next"],
    "overlay": ["overlay"],
    "match": ["template"],
    "flow": ["next"],
    "align": ["next"],
}
PLAIN_QUERIES = {
    "pipeline": {"ops": '[{"op": "flip"}, {"op": "info"}]'},
    "batch": {"ops": '[{"op": "flip"}]'},
    "resize": {"width": 8},
    "crop": {"x": 0, "y": 0, "width": 8, "height": 8},
    "rotate": {"angle": 90},
    "text": {"text": "Kiln"},
    "warp": {"matrix": "1,0,0,0,1,0"},
    "undistort": {"camera": "40,40,24,24", "distortion": "0.1,0,0,0"},
}

begun = set()


def call(case, method, path, headers=None, **options):
    url = case.operation.schema.get_base_url().rstrip("/") + path
    reply = requests.request(method, url, headers=KEY | (headers or {}), timeout=120, **options)
    reply.raise_for_status()
    return reply.json()


def is_job(case):
    return case.path in ("/v1/pipeline", "/v1/batch") or case.path.startswith("/v1/ops/")


def ended_job(case):
    job = call(case, "POST", "/v1/ops/corners", {"Prefer": "respond-async"}, data=IMAGE)
    return call(case, "GET", f"/v1/jobs/{job['id']}?wait=60")["id"]


def name_a_tenant(case):
    name = call(case, "POST", "/v1/tenants", json={"id": uuid.uuid4().hex})["id"]
    key = call(case, "POST", f"/v1/tenants/{name}/keys")
    case.path_parameters = {"id": name, **({"key_id": key["id"]} if "key_id" in case.path else {})}
    if case.method in ("POST", "PATCH"):
        case.media_type, case.body = "application/json", {}


def make_plain(case):
    word = case.path.rpartition("/")[2]
    case.query, case.headers = dict(PLAIN_QUERIES.get(word, {})), dict(KEY)
    if is_job(case):
        case.media_type = "multipart/form-data"
        case.body = dict.fromkeys(["image", *PLAIN_PARTS.get(word, [])], IMAGE)
    elif case.path.startswith("/v1/jobs/"):
        case.path_parameters["id"] = ended_job(case)
    elif case.path.startswith("/v1/tenants/"):
        name_a_tenant(case)
    elif case.path == "/v1/tenants" and case.method == "POST":
        case.body = {"id": uuid.uuid4().hex}
    elif case.path.startswith("/v1/contexts/"):
        case.path_parameters["id"] = call(case, "POST", "/v1/contexts", json=NEW_CONTEXT)["id"]
    elif case.path == "/v1/contexts" and case.method == "POST":
        case.body = dict(NEW_CONTEXT)
    elif case.path.startswith("/img/"):
        case.path_parameters = {"tenant": "shop", "path": "_/w:4/bG9jYWw6Ly8vYQ"}  # local:///a
    elif case.path.startswith("/console/"):
        case.path_parameters["file"] = "main.js"
    elif case.path.startswith("/v1/devices/"):
        case.path_parameters["id"] = "cpu:0"
        if word == "attach":
            call(case, "POST", "/v1/devices/cpu:0/detach")
            case.media_type, case.body = "application/json", {}


def make_likely(case):
    if case.path.startswith("/v1/jobs/") and len(case.path_parameters["id"]) % 2:
        case.path_parameters["id"] = ended_job(case)
    if not is_job(case) or zlib.crc32(repr(case.query).encode()) % 8 == 1:
        return
    # Random text is no device or colour either, and would end nearly every job at its query.
    for name, value in {"device": "cpu", "background": "ff880080"}.items():
        if name in (case.query or {}):
            case.query[name] = value
    if isinstance(case.body, dict):
        case.body = {name: IMAGE if name in IMAGE_PARTS else it for name, it in case.body.items()}
    elif case.media_type == "application/octet-stream":
        case.body = IMAGE


@schemathesis.hook
def before_call(_context, case, _kwargs):
    if case.operation.label in begun:
        make_likely(case)
    else:
        begun.add(case.operation.label)
        make_plain(case)


@schemathesis.hook
def after_call(_context, case, response):
    if response.status_code >= 300:
        return
    with Path("succeeded").open("a") as labels:
        print(case.operation.label, file=labels)
    # Later jobs need a context.
    may_remove = case.path.endswith("/detach") or case.method == "DELETE"
    if may_remove and not call(case, "GET", "/v1/contexts")["contexts"]:
        call(case, "POST", "/v1/devices/cpu:0/attach")
