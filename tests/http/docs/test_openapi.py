"""/openapi.json: current, complete, and true of a live server."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Server, encode, photo

ROOT = Path(__file__).parents[3]
HOOKS = ROOT / "tests/http/docs/schemathesis_hooks.py"
KEYS = {
    "admin_keys": ["admin-key-for-tests"],
    "tenants": [{"id": "shop", "keys": ["shop-key-for-tests"]}],
}

# Rules between parameters are beyond a schema, and Kiln reads "1" for true and so on. So neither
# "all that fits is accepted" nor "all else is refused" is checked.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
SCHEMATHESIS_CONFIG = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "4xx", "503", "504"]
"""


@pytest.fixture(scope="module")
def server():
    with Server(config=KEYS, key="admin-key-for-tests") as shared:
        yield shared


@pytest.fixture(scope="module")
def document(server):
    return server.with_key(None).get("/openapi.json").json()


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, operation


def test_the_copy_is_current(document):
    """KILN_TEST_UPDATE=1 writes it anew."""
    copy = ROOT / "api/openapi.json"
    if os.environ.get("KILN_TEST_UPDATE"):
        copy.write_text(json.dumps(document, indent=1) + "\n")
    is_current = json.loads(copy.read_text()) == document
    assert is_current, "api/openapi.json is stale: run this test with KILN_TEST_UPDATE=1"


def test_every_route_is_described_with_its_key(server, document):
    table = (ROOT / "server/routes/routes.c").read_text()
    rows = re.findall(r'\{"(\w+)", "(/[^"]*)", KILN_ACCESS_(\w+)', table)
    names = [op["name"] for op in server.get("/v1/ops").json()["ops"]]
    security = {"PUBLIC": [], "SIGNED": [], "TENANT": [{"key": []}], "ADMIN": [{"adminKey": []}]}
    assert {(method, path): one["security"] for method, path, one in operations(document)} == {
        (method, path.replace("{op}", name)): security[access]
        for method, path, access in rows
        for name in names
    }


def test_the_default_deadline_is_the_servers(start_server):
    document = start_server("--timeout-ms", "1234").get("/openapi.json").json()
    assert document["components"]["parameters"]["timeout_ms"]["schema"]["default"] == 1234


def test_every_reference_leads_somewhere(document):
    references = re.findall(r'"#/components/(\w+)/([^"]+)"', json.dumps(document))
    assert references
    assert [name for kind, name in references if name not in document["components"][kind]] == []


def test_results_have_the_described_fields(server, document):
    image = photo(96, 96)
    ops = {op["name"]: op for op in server.get("/v1/ops").json()["ops"]}
    for choice in document["components"]["schemas"]["Result"]["oneOf"]:
        schema = document["components"]["schemas"][choice["$ref"].split("/")[-1]]
        name = schema["properties"]["op"]["const"]
        parts = {part["name"]: image for part in ops[name]["parts"][1:] if part["required"]}
        more = [image] if any("max_count" in part for part in ops[name]["parts"]) else []
        for frames, expected in ([], schema["required"]), (more, schema["properties"]):
            reply = server.pipeline([{"op": name}], image, parts, frames=frames)
            assert reply.json()["results"][0].keys() == {"op", *expected}


def test_other_replies_have_the_described_fields(server, document):
    """Validation alone would pass a field that the document lacks."""
    schemas = document["components"]["schemas"]

    def check(value, schema, place):
        schema = schemas[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
        if isinstance(value, dict):
            for name, member in value.items():
                assert name in schema["properties"], f"{place} has no {name}"
                check(member, schema["properties"][name], f"{place} {name}")
        elif isinstance(value, list):
            for item in value:
                check(item, schema["items"], place)

    job = server.op("flip", photo(8, 8), headers={"Prefer": "respond-async"}).json(202)
    server.get(f"/v1/jobs/{job['id']}/result?wait=60").expect()
    for path in ("ops", "jobs", "tenants", "devices", "contexts"):
        reply = document["paths"][f"/v1/{path}"]["get"]["responses"]["200"]
        check(
            server.get(f"/v1/{path}").json(), reply["content"]["application/json"]["schema"], path
        )


def test_the_manual_has_the_documents_errors(document):
    rows = re.findall(
        r"^\| (\d{3}) \| `(\w+)` \|", (ROOT / "docs/reference/api.md").read_text(), re.M
    )
    assert set(rows) == {
        (name.removeprefix("Error"), code)
        for name, reply in document["components"]["responses"].items()
        if name.startswith("Error")
        for schema in reply["content"]["application/problem+json"]["schema"]["allOf"][1:]
        for code in schema["properties"]["code"]["enum"]
    }


def test_schemathesis_finds_no_500_and_no_departure(start_server, document, tmp_path, long_run):
    program = shutil.which("schemathesis")
    if not program:
        pytest.skip("needs schemathesis on PATH: see .ci/requirements.txt")
    # Schemathesis tries the ids that it sees in replies, so it is shown only the CPU.
    hidden = {"OCL_ICD_VENDORS": f"{tmp_path}/", "CUDA_VISIBLE_DEVICES": ""}
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a").write_bytes(encode(photo(8, 8), "PNG"))
    delivery = {
        "allow_unsigned": True,
        "sources": ["local:///"],
        "local_root": f"{tmp_path}/images",
    }
    config = KEYS | {"tenants": [KEYS["tenants"][0] | {"delivery": delivery}]}
    server = start_server("--max-pixels", "40000", config=config, env=hidden)
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS_CONFIG)
    depth = ["--phases=examples,fuzzing", "--max-examples=4", "--seed=1"]
    if long_run:
        depth = ["--phases=examples,coverage,fuzzing", "--max-examples=50"]
    flags = [f"--checks={CHECKS}", "--suppress-health-check=all", "--no-shrink", *depth]
    flags += ["--request-timeout=120", "--generation-database=none"]
    run = subprocess.run(
        [
            program,
            "run",
            f"{server.url}/openapi.json",
            "-HAuthorization: Bearer admin-key-for-tests",
            *flags,
        ],
        cwd=tmp_path,
        env={"PYTHONHASHSEED": "0", "SCHEMATHESIS_HOOKS": str(HOOKS)},
        capture_output=True,
        text=True,
        timeout=1800 if long_run else 500,
        check=False,
    )
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
    labels = {f"{method} {path}" for method, path, _ in operations(document)}
    succeeded = set((tmp_path / "succeeded").read_text().splitlines())
    assert labels - succeeded == {"GET /openapi.json"}, f"give each a plain request in {HOOKS}"
