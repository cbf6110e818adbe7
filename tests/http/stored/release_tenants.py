"""As release_stores.py, for what format 1 has beside jobs: tenants, keys and usage.

    KILN_BINARY=RELEASE PYTHONPATH=tests/http python tests/http/stored/release_tenants.py FOLDER

format_1_tenants/ is from the first release that had them, and never changes.
"""

import sys
from pathlib import Path

from harness import wait_until
from release_stores import write_both
from stores import occupied, result, submit
from wire import ADMIN_KEY, TINY, key_of

SIGNING = {"key": "6b" * 16, "salt": "73" * 16}
SHOP = {"id": "shop", "weight": 2, "delivery": {"signing": [SIGNING], "hosts": ["shop.example"]}}


def new_client(admin, name, **fields):
    key = admin.post(f"/v1/tenants/{name}/keys", fields).json(201)
    client = admin.with_key(key["key"])
    client.op("flip", TINY).expect()
    return key, client


def fill_and_kill(server, _):
    """Leaves a deleted tenant, and one that has an earlier account and a revoked key."""
    admin = server.with_key(ADMIN_KEY)
    keys = {}
    for name in ("gone", "shop"):
        admin.post("/v1/tenants", {"id": name}).expect(201)
        keys[f"deleted {name}"], _ = new_client(admin, name)
        admin.delete(f"/v1/tenants/{name}").expect(204)
    admin.post("/v1/tenants", SHOP).expect(201)
    keys["revoked"], _ = new_client(admin, "shop")
    admin.delete(f"/v1/tenants/shop/keys/{keys['revoked']['id']}").expect(204)
    keys["kept"], shop = new_client(admin, "shop", label="café", expires_at="2999-01-01T00:00:00Z")
    server.with_key(key_of("acme")).op("flip", b"no image").expect(415)
    ended = submit(shop)
    result(shop, ended).expect()

    today = wait_until(lambda: shop.get("/v1/usage/days").json()["days"], "the usage")[0]["date"]
    period = f"from={today}&to={today}"
    paths = [f"/v1/tenants/{name}/usage?{period}" for name in ("gone", "shop", "acme")]
    paths += [f"/v1/tenants/shop/usage?{period}&account=1", "/v1/tenants/shop/keys"]
    with occupied(server):
        queued = submit(shop)
        tenant = admin.get("/v1/tenants/shop").json()
        replies = {path: admin.get(path).json() for path in paths}
        server.kill()
    del tenant["usage"], tenant["limits"]  # of the process and the machine
    return {"tenant": tenant, "keys": keys, "replies": replies, "jobs": [ended, queued]}


if __name__ == "__main__":
    write_both(Path(sys.argv[1]), fill_and_kill, "--spare-slots=false")
