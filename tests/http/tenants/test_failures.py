"""The list of failures: who sees which, and its bounds."""

import pytest

from harness import Server, encode, photo, wait_until

ADMIN = "admin-key-for-tests"
NAMES = ("shop", "blog", "noisy", "later")
CONFIG = {
    "admin_keys": [ADMIN],
    "tenants": [{"id": name, "keys": [f"{name}-key-for-these-tests"]} for name in NAMES],
}


@pytest.fixture(scope="module")
def admin():
    with Server(workers=1, config=CONFIG, key=ADMIN) as server:
        yield server


def client(admin, name):
    return admin.with_key(f"{name}-key-for-these-tests")


def failures(caller, path="/v1/failures", at_least=1):
    """A request is listed just after its reply is sent."""

    def enough():
        listed = caller.get(path).json()["failures"]
        return sum(one["count"] for one in listed) >= at_least and listed

    return wait_until(enough, "the failures")


def test_a_tenant_sees_its_own_causes_and_an_admin_sees_all(admin):
    shop, blog = client(admin, "shop"), client(admin, "blog")
    shop.op("flip", photo(8, 8)).expect()
    for _ in range(3):
        problem = shop.op("blur", photo(8, 8), sigma="x").problem(400, "invalid_request")
    refusal = blog.op("flip", b"no image").problem(415, "unsupported_format")

    (own,) = failures(shop, at_least=3)
    assert own["tenant"] == "shop" and own["op"] == "blur" and own["count"] == 3
    assert all(own[name] == problem[name] for name in ("status", "code", "detail", "param"))
    assert [one["code"] for one in failures(blog)] == ["unsupported_format"]
    assert failures(blog)[0]["request_id"] == refusal["request_id"]
    assert {"shop", "blog"} <= {one["tenant"] for one in failures(admin)}
    assert failures(admin, "/v1/tenants/shop/failures") == [own]
    blog.get("/v1/tenants/shop/failures").problem(403, "forbidden")


def test_a_flood_of_one_code_leaves_the_others(admin):
    noisy = client(admin, "noisy")
    noisy.op("flip", b"no image").problem(415, "unsupported_format")
    for number in range(60):
        noisy.op("flip", b"x", **{f"wrong{number}": 1}).problem(400, "invalid_request")
    wait_until(lambda: any(one["param"] == "wrong59" for one in failures(noisy)), "the last")
    listed = failures(noisy)
    assert [one["code"] for one in listed] == ["invalid_request"] * 10 + ["unsupported_format"]


def test_a_stored_job_is_listed_when_it_fails(admin):
    later = client(admin, "later")
    damaged = encode(photo(64, 64), "PNG")[:-200]
    job = later.request("POST", "/v1/ops/flip", damaged, {"Prefer": "respond-async"})
    (listed,) = failures(later)
    assert (listed["job_id"], listed["request_id"]) == (job.json(202)["id"], None)
    assert (listed["op"], listed["code"]) == ("flip", "invalid_image")
