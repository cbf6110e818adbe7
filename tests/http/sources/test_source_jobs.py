"""source=URL in jobs, batches and stored jobs."""

import json
import re
from urllib.parse import quote

import pytest

from harness import form_parts
from origins import (
    INFO,
    OTHER_PICTURE,
    PICTURE,
    Stall,
    answer,
    batch_of,
    begin_flip,
    check_revalidation,
    flip,
    post_form,
    target,
)
from stores import ASYNC, files_with, result
from wire import Wire, head, logged, total, wait_for_metric


def test_a_source_gives_what_an_upload_does(shop, origin, flipped):
    for url in (f"{origin.url}/cat.npy", "local:///cat.npy"):
        assert flip(shop, url).expect().body == flipped
        for part in (url, f"{url}\r\n", url.encode()):
            assert post_form(shop, "/v1/ops/flip", {"source": part}).expect().body == flipped


def test_an_upload_may_be_called_source(shop, flipped):
    assert post_form(shop, "/v1/ops/flip", {"source": PICTURE}).expect().body == flipped


def test_a_source_goes_with_other_parts(shop):
    parts = {"ops": [{"op": "overlay"}], "overlay": OTHER_PICTURE}
    expected = post_form(shop, "/v1/pipeline", {**parts, "image": PICTURE}).expect().body
    named = {**parts, "source": "local:///cat.npy"}
    assert post_form(shop, "/v1/pipeline", named).expect().body == expected
    assert post_form(shop, "/v1/pipeline?source=local:///cat.npy", parts).expect().body == expected


def test_a_source_starts_a_clip(shop):
    frames = [("next", PICTURE)] * 64
    expected = post_form(shop, "/v1/ops/track", [("image", PICTURE), *frames])
    assert len(expected.json()["frames"]) == 64
    assert post_form(shop, "/v1/ops/track?source=local:///cat.npy", frames).body == expected.body


def test_a_faulty_request_fetches_nothing(shop, origin):
    url = f"{origin.url}/unasked"
    for reply in (
        shop.post(target(url), PICTURE),
        flip(shop, url, f"&source={url}"),
        post_form(shop, "/v1/batch", {"ops": INFO, "image": PICTURE, "source": url}),
        flip(shop, "cat.npy"),
        flip(shop, f"{url}\0"),
    ):
        assert reply.problem(400, "invalid_request")["param"] == "source"
    shop.post(f"/v1/ops/resize?source={url}").problem(400, "invalid_request")
    batch_of(shop, [url] * 1025).problem(413, "too_large")
    assert not origin.asked("/unasked")


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_batchs_sources_fail_alone(shop, origin, is_stored):
    urls = [
        origin.at("/gone.jpg", answer(status=404)),
        f"{origin.url}/a/b%C3%A4r.npy?token=1",
        "file:///cat.npy",
        origin.at("/small.npy", answer(OTHER_PICTURE)),
        origin.at("/broken", answer(status=500)),
        *(f"{origin.url}/{number}" for number in range(70)),
    ]
    reply = batch_of(shop, urls, headers=ASYNC if is_stored else None)
    if is_stored:
        reply = result(shop, reply.expect(202).headers["Location"])
    parts = list(form_parts(reply).values())
    bodies = [json.loads(part.body) for part in parts]
    assert [body.get("code") or body["results"][0]["width"] for body in bodies] == [
        *("source_not_found", 12, "source_not_allowed", 6, "source_failed"),
        *[12] * 70,
    ]
    assert reply.headers["Kiln-Failed"] == "3"
    assert parts[1].file_name == "bär.json"
    assert "500" in bodies[4]["detail"]


def test_a_stack_fails_with_its_source(shop):
    query = f"/v1/batch?stack=true&ops={quote(json.dumps([{'op': 'flip'}]))}"
    query += "&source=local:///cat.npy" * 2
    assert shop.post(query).array().shape == (2, 10, 12, 3)
    assert shop.post(f"{query}&source=local:///no").problem(404, "source_not_found")["index"] == 2


def test_a_batchs_sources_share_one_limit_and_one_deadline(shop, origin):
    large = origin.at("/large", answer(bytes(90_000)))
    assert batch_of(shop, [f"{large}?{n}" for n in range(3)]).problem(413, "too_large")
    stalled = origin.at("/batch-stall", Stall())
    batch_of(shop, [stalled] * 40, "?timeout_ms=50").problem(504, "deadline_exceeded")


def test_a_stored_job_keeps_the_image_and_not_its_url(fetcher, shop, origin, flipped):
    url = f"{origin.url}/stored.npy?signature=hush-hush"
    headers = {**ASYNC, "Idempotency-Key": "once"}
    path = flip(shop, url, headers=headers).expect(202).headers["Location"]
    assert result(shop, path).expect().body == flipped
    assert flip(shop, url, headers=headers).expect(202).headers["Location"] == path
    (database,) = fetcher.folder.rglob("jobs.db")
    assert not files_with(database.parent, b"hush-hush")
    flip(shop, "local:///missing", headers=ASYNC).problem(404, "source_not_found")


def test_each_source_counts_against_the_rate(as_tenant, origin):
    metered = as_tenant("metered")
    batch_of(metered, ["local:///cat.npy"] * 3).expect()
    flip(metered, "local:///missing").expect(404)
    flip(metered, f"{origin.url}/over-the-rate").problem(429, "rate_limited")
    assert not origin.asked("/over-the-rate")


def test_a_fetch_is_timed_and_counted(fetcher, shop):
    def counts():
        return [
            total(fetcher, "kiln_fetches_total", tenant="shop", code="ok"),
            total(fetcher, "kiln_fetched_bytes_total", tenant="shop"),
        ]

    before = counts()
    reply = flip(shop, "local:///cat.npy", headers={"X-Request-Id": "counted"}).expect()
    assert re.match(r"fetch;dur=[\d.]+, queue;", reply.headers["Server-Timing"])
    assert counts() == [before[0] + 1, before[1] + len(PICTURE)]
    line = logged(fetcher, "counted")
    assert line["bytes_in"] == len(PICTURE)
    assert 0 < line["fetch_ms"] <= line["duration_ms"]


def test_an_unchanged_file_is_not_read_again(fetcher):
    check_revalidation(fetcher, "shop", "local:///cat.npy")


def test_a_request_without_the_image_joins_no_conditional_fetch(fetcher, shop, origin, flipped):
    url = origin.at("/tagged", answer(PICTURE, ETag='"one"'))
    path = f"/img/shop/_/plain/{url}@png"
    tag = fetcher.get(path).expect().headers["ETag"]
    origin.at("/tagged", Stall())
    with Wire(fetcher, head(path, method="GET", If_None_Match=tag)):
        origin.wait_for("/tagged", 2)
        origin.at("/tagged", answer(PICTURE))
        assert flip(shop, url).expect().body == flipped
    assert [asked["If-None-Match"] for asked in origin.asked("/tagged")] == [None, '"one"', None]


def test_requests_share_a_fetch_within_a_tenant(fetcher, as_tenant, shop, origin, flipped):
    stall = Stall()
    url = origin.at("/shared", stall)
    before = total(fetcher, "kiln_fetches_shared_total", tenant="shop")
    first = begin_flip(shop, url)
    origin.wait_for("/shared")
    wires = [begin_flip(shop, url.replace("http", "HTTP").replace("/sh", "/./%73h")) for _ in "abc"]
    wires.append(begin_flip(as_tenant("other"), url))
    origin.wait_for("/shared", 2)
    wait_for_metric(fetcher, "kiln_fetches_shared_total", before + 3, tenant="shop")

    # Neither the first client's leaving nor another's deadline ends it for the rest.
    left = total(fetcher, "kiln_fetches_total", tenant="shop", code="client_closed")
    first.close()
    wait_for_metric(fetcher, "kiln_fetches_total", left + 1, tenant="shop", code="client_closed")
    flip(shop, url, "&timeout_ms=1").problem(504, "deadline_exceeded")
    stall.released.set()
    for wire in wires:
        with wire:
            assert wire.reply().expect().body == flipped
    assert len(origin.asked("/shared")) == 2
