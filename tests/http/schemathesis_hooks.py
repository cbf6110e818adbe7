"""Loaded by Schemathesis. Random bytes are no image and no job's id, so most get real ones."""

import zlib

import requests
import schemathesis

KEY = {"Authorization": "Bearer admin-key"}
IMAGE = b"\x93NUMPY\x01\x00\x76\x00"
IMAGE += b"{'descr': '|u1', 'fortran_order': False, 'shape': (48, 48), }".ljust(117) + b"\n"
IMAGE += bytes(255 * ((x // 16 + y // 16) % 2) for y in range(48) for x in range(48))


@schemathesis.hook
def before_call(_context, case, _kwargs):
    if case.path.startswith("/v1/jobs/") and len(case.path_parameters["id"]) % 2:
        url = case.operation.schema.get_base_url().rstrip("/") + "/v1/ops/corners"
        headers = {**KEY, "Prefer": "respond-async"}
        case.path_parameters["id"] = requests.post(url, IMAGE, headers=headers, timeout=60).json()[
            "id"
        ]
    if case.path != "/v1/pipeline" and not case.path.startswith("/v1/ops/"):
        return
    if zlib.crc32(repr(case.query).encode()) % 8 == 1:
        return
    # Random text is no device or colour either, and would end nearly every job at its query.
    for name, value in {"device": "cpu", "background": "ff880080"}.items():
        if name in (case.query or {}):
            case.query[name] = value
    if isinstance(case.body, dict):
        images = {"image", "next", "mask", "overlay"}
        case.body = {name: IMAGE if name in images else part for name, part in case.body.items()}
    elif case.media_type == "application/octet-stream":
        case.body = IMAGE


@schemathesis.hook
def after_call(_context, case, response):
    """Puts the device back, so that later jobs can run."""
    if case.path.endswith("/detach") and response.status_code == 200:
        url = response.request.url.replace("/detach", "/attach")
        requests.post(url, headers=KEY, timeout=60).raise_for_status()
