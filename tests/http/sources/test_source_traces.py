"""W3C Trace Context: what is logged, and what origins get."""

import uuid

import pytest

from harness import wait_until
from origins import Stall, batch_of, flip, redirect, target
from stores import ASYNC
from wire import Wire, events, head, logged, total

TRACE, PARENT = "1f2e3d4c5b6a79880123456789abcdef", "00a1b2c3d4e5f607"
VALID = f"00-{TRACE}-{PARENT}-01"


@pytest.fixture
def send(fetcher, shop, origin):
    """Fetches with those header lines. Gives the origin's headers, and the log's line."""

    def fetch(*lines):
        name = uuid.uuid4().hex
        start = head(target(f"{origin.url}/{name}"), 0, shop.key, X_Request_Id=name)[:-2]
        with Wire(shop, start + "\r\n".join([*lines, "", ""]).encode("latin-1")) as wire:
            wire.reply().expect()
        (asked,) = origin.asked(f"/{name}")
        return asked, logged(fetcher, name)

    return fetch


@pytest.mark.parametrize(
    ("header", "passed"),
    [
        (VALID, VALID),
        (f" \t{VALID} \t", VALID),
        (f"00-{TRACE}-{PARENT}-00", f"00-{TRACE}-{PARENT}-00"),
        (f"01-{TRACE}-{PARENT}-01", VALID),
        (f"cc-{TRACE}-{PARENT}-f1-a-later-field", VALID),
    ],
)
def test_a_trace_is_logged_and_passed_on(send, header, passed):
    asked, line = send(f"TraceParent: {header}", "tracestate: shop=secret")
    assert (asked.get_all("traceparent"), asked["tracestate"]) == ([passed], "shop=secret")
    assert (line["trace_id"], line["parent_id"]) == (TRACE, PARENT)
    assert "fetch_trace_id" not in line and "secret" not in str(line)


@pytest.mark.parametrize(
    "headers",
    [
        [],
        [""],
        [VALID.upper()],
        [VALID[:-1]],
        [VALID[:20]],
        [VALID + "0"],
        [VALID + "-more"],
        [f"ff-{TRACE}-{PARENT}-01"],
        [f"0-{TRACE}-{PARENT}-01"],
        [f"01-{TRACE}-{PARENT}-01.more"],
        [f"00-{'0' * 32}-{PARENT}-01"],
        [f"00-{TRACE}-{'0' * 16}-01"],
        [f"00-{TRACE}0-{PARENT[1:]}-01"],
        [f'00-{TRACE[:-2]}"\xe9-{PARENT}-01'],
        [VALID, VALID.replace("1f", "2f")],
        [f"01-{TRACE}-{PARENT}-01-more", VALID],
    ],
)
def test_an_invalid_trace_is_ignored_with_its_state(send, headers):
    asked, line = send(*(f"traceparent: {header}" for header in headers), "tracestate: a=1")
    assert "traceparent" not in asked and "tracestate" not in asked
    assert "trace_id" not in line and "parent_id" not in line


def entries(count, length):
    return [f"k{index:02}=".ljust(length, "v") for index in range(count)]


@pytest.mark.parametrize(
    ("lines", "passed"),
    [
        (["a=1 ,\t, 7t@sys= x y", "", "b_-*/=3"], ["a=1", "7t@sys= x y", "b_-*/=3"]),
        ([",".join(entries(32, 8))], entries(32, 8)),
        ([",".join(entries(9, 56))], entries(9, 56)),  # 512 characters
        ([",".join(entries(9, 57))], entries(8, 57)),
        ([f"long={'v' * 200}", *entries(4, 100)], entries(4, 100)),
        ([",".join(entries(33, 8))], None),
        *(([f"a=1,{bad}"], None) for bad in ("B=2", "b", "b=", "=2", "b=2=3", "b=\xe9", "@b=2")),
        ([f"a={'v' * 257}"], None),
        ([""], None),
    ],
)
def test_the_state_is_passed_on_in_whole_valid_entries(send, lines, passed):
    asked, _ = send(f"traceparent: {VALID}", *(f"tracestate: {line}" for line in lines))
    assert asked["traceparent"] == VALID
    assert asked.get_all("tracestate") == (passed and [",".join(passed)])


def test_every_kind_of_fetch_has_the_trace(shop, origin):
    headers = {"traceparent": VALID}
    flip(shop, origin.at("/t/moved", redirect("/t/new")), headers=headers).expect()
    shop.get(f"/img/shop/_/w:4/plain/{origin.url}/t/url@png", headers).expect()
    batch_of(shop, [f"{origin.url}/t/{index}" for index in range(20)], headers=headers).expect()
    for name in ("moved", "new", "url", *range(20)):
        assert [asked["traceparent"] for asked in origin.asked(f"/t/{name}")] == [VALID]


def test_a_refused_request_has_its_trace(fetcher):
    fetcher.get("/v1/usage", {"traceparent": VALID, "X-Request-Id": "keyless"}).expect(401)
    assert logged(fetcher, "keyless")["trace_id"] == TRACE


def test_a_trace_leads_to_its_stored_job(fetcher, shop, origin):
    headers = {**ASYNC, "traceparent": VALID, "X-Request-Id": "traced-job"}
    job = flip(shop, f"{origin.url}/t/stored", headers=headers).json(202)["id"]
    line = logged(fetcher, "traced-job")
    assert (line["trace_id"], line["job_id"]) == (TRACE, job)
    assert origin.asked("/t/stored")[0]["traceparent"] == VALID
    wait_until(lambda: job in [end["job_id"] for end in events(fetcher, "stored_job")], "its end")


def test_traces_share_a_fetch_and_the_log_says_whose(fetcher, shop, origin):
    stall, other = Stall(), "a" * 32
    path = target(origin.at("/t/shared", stall))
    shared = total(fetcher, "kiln_fetches_shared_total")
    with Wire(shop, head(path, 0, shop.key, traceparent=VALID)) as first:
        origin.wait_for("/t/shared")
        headers = {"traceparent": VALID.replace(TRACE, other), "X_Request_Id": "joined"}
        with Wire(shop, head(path, 0, shop.key, **headers)) as second:
            wait_until(lambda: total(fetcher, "kiln_fetches_shared_total") > shared, "it to join")
            stall.released.set()
            assert first.reply().expect().body == second.reply().expect().body
    assert [asked["traceparent"] for asked in origin.asked("/t/shared")] == [VALID]
    line = logged(fetcher, "joined")
    assert (line["trace_id"], line["fetch_trace_id"]) == (other, TRACE)
