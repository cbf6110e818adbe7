"""/openapi.json: current, complete, and true of a live server."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Server, photo

ROOT = Path(__file__).parents[2]
KEYS = {"admin_keys": ["admin-key"], "tenants": [{"id": "shop", "keys": ["shop-key"]}]}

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
    with Server(config=KEYS, key="admin-key") as shared:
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
    security = {"PUBLIC": [], "TENANT": [{"key": []}], "ADMIN": [{"adminKey": []}]}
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
    for choice in document["components"]["schemas"]["Result"]["oneOf"]:
        fields = document["components"]["schemas"][choice["$ref"].split("/")[-1]]["properties"]
        name = fields["op"]["const"]
        reply = server.pipeline([{"op": name}], image, {"next": image} if name == "track" else {})
        assert reply.json()["results"][0].keys() == fields.keys()


def test_schemathesis_finds_no_500_and_no_departure(start_server, tmp_path, long_run):
    program = shutil.which("schemathesis")
    if not program:
        pytest.skip("needs schemathesis on PATH: see .ci/requirements.txt")
    server = start_server("--max-pixels", "40000", config=KEYS)
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS_CONFIG)
    depth = ["--phases=examples,fuzzing", "--max-examples=4", "--seed=1"]
    if long_run:
        depth = ["--phases=examples,coverage,fuzzing", "--max-examples=50"]
    flags = [f"--checks={CHECKS}", "--suppress-health-check=all", "--no-shrink", *depth]
    run = subprocess.run(
        [program, "run", f"{server.url}/openapi.json", "-HAuthorization: Bearer admin-key", *flags],
        cwd=tmp_path,
        env={**os.environ, "SCHEMATHESIS_HOOKS": str(ROOT / "tests/http/schemathesis_hooks.py")},
        capture_output=True,
        text=True,
        timeout=1800 if long_run else 150,
        check=False,
    )
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
    succeeded = set(re.findall(r'"op":"(\w+)","code":"ok","status":200', server.log()))
    assert len(succeeded) >= 10, "too few jobs got as far as a result"
    assert '/result","tenant":"admin","code":"ok"' in server.log()
