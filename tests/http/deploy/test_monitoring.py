"""The alert rules and the dashboard: as promtool judges them, and against a live server."""

import json
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from deployment import DEPLOY, PROJECT, needs, run
from harness import Server, wait_until
from stores import ASYNC
from wire import ADMIN_KEY, FLIP, TINY, config, key_of, tenant, total

FOLDER = DEPLOY / "monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
SCRAPE_LABELS = {"job": "kiln", "instance": "a"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Of a server that has done some of everything."""
    root = tmp_path_factory.mktemp("sources")
    (root / "a").write_bytes(TINY)
    delivery = {"sources": ["local:///"], "local_root": str(root)}
    tenants = config(tenant("shop", delivery=delivery, rate_per_second=0.001, burst=2))
    with Server(config=tenants, key=ADMIN_KEY) as server:
        shop = server.with_key(key_of("shop"))
        shop.post(f"{FLIP}?source=local:///a").expect()
        shop.post(FLIP, TINY, ASYNC).expect(202)
        shop.post(FLIP, TINY).expect(429)
        wait_until(lambda: total(server, "kiln_stored_jobs_total"), "the stored job")
        text = server.get("/metrics").expect().body.decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


@needs("promtool")
def test_the_rules_pass_promtool_and_their_unit_tests():
    run("promtool", "check", "rules", "alerts.yaml", cwd=FOLDER)
    run("promtool", "test", "rules", "alerts.test.yaml", cwd=FOLDER)


def test_every_alert_is_tested_and_documented():
    for file in (FOLDER / "alerts.test.yaml", PROJECT / "docs/reference/monitoring.md"):
        named = set(re.findall(r"\bKiln[A-Z]\w+", file.read_text()))
        assert named == {rule["alert"] for rule in RULES}


def test_metrics_labels_and_values_are_the_servers(samples):
    labels = {}
    for sample in samples:
        labels.setdefault(sample.name, set(SCRAPE_LABELS)).update(sample.labels)
    document = json.loads((PROJECT / "api/openapi.json").read_text())
    codes = re.findall(r'"([a-z_]+)"', (PROJECT / "api/problem.c").read_text())
    values = {"code": {"ok", *codes}, "route": {"stored", *document["paths"]}}

    texts = [f"{rule['expr']} {rule['annotations']}" for rule in RULES]
    texts += [f"{target['expr']} {target.get('legendFormat')}" for target in TARGETS]
    texts += [variable["query"] for variable in DASHBOARD["templating"]["list"][1:]]
    for text in texts:
        names = re.findall(r"\bkiln_\w+", text)
        assert names and set(names) <= set(labels), text
        used = re.findall(r'(\w+)(?:=~?|![=~])"', text)
        used += re.findall(r"(?:\$labels\.|\{\{)(\w+)", text)
        used += re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", text)))
        assert all(set(used) <= labels[name] for name in names), text
        for label, choices in re.findall(r'(code|route)[=!~]+"(.*?)"', text):
            assert set(choices.split("|")) <= values[label], text


@needs("promtool")
def test_every_graph_has_data(samples, tmp_path):
    """Each query runs on the server's own series, which grow by their values each minute."""

    def series(sample):
        pairs = ",".join(f'{k}="{v}"' for k, v in {**sample.labels, **SCRAPE_LABELS}.items())
        return {"series": f"{sample.name}{{{pairs}}}", "values": f"0+{sample.value:f}x5"}

    def has_data(target):
        query = target["expr"].replace("$__rate_interval", "5m")
        for variable in DASHBOARD["templating"]["list"]:
            query = query.replace(f"${variable['name']}", ".*")
        expected = [{"labels": "{}", "value": 1}]
        return {"expr": f"group(({query}) >= 0)", "eval_time": "5m", "exp_samples": expected}

    test = {"interval": "1m", "input_series": list(map(series, samples))}
    test["promql_expr_test"] = list(map(has_data, TARGETS))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yaml")
