"""docs/reference/operations.md says what the parameter tables say."""

import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"


def test_the_page_is_current(server):
    page = subprocess.run(
        [sys.executable, DOCS / "write_operations.py"],
        input=server.get("/v1/ops").expect().body,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout.decode()
    assert (DOCS / "reference/operations.md").read_text() == page, "run docs/write_operations.py"


def test_every_operation_states_its_rules(server):
    assert [op["name"] for op in server.get("/v1/ops").json()["ops"] if not op.get("details")] == []
