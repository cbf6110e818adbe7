"""The grammar of URLs, their signatures, their statuses and their headers."""

import http.server
import json
import socket
import threading
import time
from email.message import Message
from urllib.parse import quote

import pytest

from harness import encode, noise, photo, run_kiln, wait_until
from url_site import ADMIN_KEY, Site, base64url, config, picture, signed, tenant

CAT = "/w:20/plain/local:///cat.jpg"
ENCODED = base64url(b"local:///cat.jpg")


def test_the_documented_signature(site):
    path = "/rs:fill:300:200/q:70/plain/local:///cat.jpg@webp"
    site.server.get(f"/img/shop/mvn2Tk0VbIhlRdq4-08t8KE6-pzQMj0D_b6RdjhntVE{path}").expect()
    site.server.get(f"/img/short/mvn2Tk0VbIg{path}").expect()


def test_a_wrong_signature_is_refused_and_costs_the_tenant_nothing(site):
    shop = site.server.with_key("shop-key-for-these-tests")
    before = shop.get("/v1/usage").json()["usage"]["requests"]
    good = signed(CAT)
    wrong = [f"/_{CAT}", f"/{CAT}", good.replace("w:20", "w:21"), signed(CAT, size=31), "/x"]
    paths = [f"/img/shop{path}" for path in (*wrong, signed(CAT, "00", "01"), f"/friend{CAT}")]
    paths += [f"/img/{name}{good}" for name in ("short", "keyless", "admin", "nobody")]
    replies = [site.server.get(path) for path in paths]
    assert len({reply.problem(403, "forbidden")["detail"] for reply in replies}) == 1
    site.server.get(f"/img/shop{good}?any=query").expect()
    assert shop.get("/v1/usage").json()["usage"]["requests"] == before + 1
    for path in (signed(CAT, "00", "01", 8), signed(CAT, size=8), f"/friend{CAT}"):
        site.server.get(f"/img/short{path}").expect()
    site.server.get(f"/img/open/anything{CAT}").expect()
    site.server.get(f"/img/open{CAT}").problem(404, "not_found")


def test_a_path_is_signed_as_it_is_sent_and_decoded_once(site):
    site.add(noise(3, 2), "é @%41+.png")
    site.at("/plain/" + quote("local:///é @%41+.png", safe="")).expect()
    site.at("/plain/local:///%c3%A9%20%40%2541+.png").expect()
    site.at("/" + base64url("local:///é @%41+.png".encode())).expect()
    site.add(noise(3, 2), "what?.png")
    assert picture(site.at("/plain/local:///what%253F.png")).size == (3, 2)
    site.add(noise(5, 4), "what%3F.png")  # the very name comes first
    assert picture(site.at("/cb:2/plain/local:///what%253F.png")).size == (5, 4)
    long = site.add(noise(3, 2), "n" * 240)
    site.get("cb:" + "x" * 500, long).expect()


def test_what_proxies_break_is_repaired_before_the_check(site):
    broken = signed(CAT).replace("w:20", "w%3A20").replace("///", "/")
    assert picture(site.server.get(f"/img/shop{broken}")).size == (20, 10)


def test_the_forms_of_a_source(site):
    for source in (ENCODED, f"{ENCODED}==", f"{ENCODED[:5]}/{ENCODED[5:]}"):
        assert picture(site.at(f"/w:20/{source}")).format == "JPEG"
        assert picture(site.at(f"/w:20/{source}.png")).format == "PNG"
    for source in ("cat.jpg", "local:///cat.jpg", "old://t/ca/.jpg"):
        site.at(f"/plain/{source}", "based").expect()
    site.at(f"/{base64url(b'cat.jpg')}.png/any-name.gif", "based").expect()


def test_a_tenants_host_serves_its_images_at_the_root_and_no_others(site):
    def get(host, path, method="GET"):
        return site.server.request(method, path, None, {"Host": host})

    get("IMG.shop.example:443", signed(CAT)).expect()
    get("img.shop.example", f"/img/shop{signed(CAT)}").expect()
    get("img.shop.example", f"/img/free{signed(CAT)}").problem(403, "forbidden")
    get("img.shop.example", signed(CAT), "POST").problem(405, "method_not_allowed")
    get("img.shop.example", "/healthz").expect()
    get("other.example", signed(CAT)).problem(404, "not_found")
    get("based.example", f"/img{signed(CAT)}").expect()
    get("based.example", signed(CAT)).problem(403, "forbidden")


def test_presets_expand_in_place_and_nest(site):
    for options, size in {"pr:thumb/h:9": (20, 9), "h:9/pr:thumb": (20, 20)}.items():
        assert picture(site.get(options, "cat.jpg")).size == size
    assert picture(site.get("preset:wide", "cat.jpg")).size == (40, 20)
    only = picture(site.at(f"/moving:wide/{ENCODED}", "only"))
    assert (only.format, only.size) == ("PNG", (40, 20))
    assert picture(site.at(f"/moving/{ENCODED}", "only")).size == (60, 30)
    site.at(f"/w:20/{ENCODED}", "only").problem(404, "not_found")


BAD_OPTIONS = """w:-1 w:1.5 w: w:1:2 h:99999999999 rs:cover rt: z:0 dpr:nan dpr:1e999 g:up g:sm:1
g:fp:2:0 g:fp g:obj:face ex:1:sm c:-1 t:x t:1:red pd:-1 rot:45 bg:12 bg:1:2 bg:1:2:256 bl:251 wm:2
wm:1:sm wm:1:re:-1 q:101 fq:jpg fq:tif:9 f:best skp:x exp:soon fn:*:1 sh:51 ops:* ops:e30 widht:9
brightness:9 wmt:aGk pg:1"""


def test_a_bad_or_missing_option_is_refused_by_name(site):
    for option in BAD_OPTIONS.split():
        problem = site.get(option, "cat.jpg").problem(404, "not_found")
        assert f"'{option.split(':')[0]}'" in problem["detail"]
    assert "imgproxy Pro" in site.get("sa:2", "cat.jpg").json(404)["detail"]
    assert "'width'" in site.get("widht:9", "cat.jpg").json(404)["detail"]
    assert "'nothing'" in site.get("pr:nothing", "cat.jpg").json(404)["detail"]
    assert "'h'" in site.get("h:9", "cat.jpg", tenant="open").json(404)["detail"]


def test_statuses_are_imgproxys_and_errors_are_not_cached(site):
    broken = site.add(encode(photo(64, 64), "JPEG")[:700])
    cases = {
        **{f"/{name}:1/{ENCODED}": 403 for name in ("msr", "msfs", "maf", "mafr", "mrd")},
        **dict.fromkeys(["/w:20", "/w:20/", "/plain/", "/w:2/*", f"{CAT}@png@png"], 404),
        **dict.fromkeys([f"/enc/{ENCODED}", f"/w:9/-/w:5/{ENCODED}", f"/exp:9{CAT}"], 404),
        **{f"/plain/{url}": 404 for url in ("local:///no", "local:///../x", "ftp://a/b", "b")},
        f"/{base64url(b'local:///cat.jpg' + bytes(1))}": 404,
        f"/plain/local:///{broken}": 422,
        f"/rs:force:2000000000:9:1/{ENCODED}": 422,
    }
    replies = {path: site.at(path) for path in cases}
    assert {path: reply.status for path, reply in replies.items()} == cases
    assert {(r.headers["Cache-Control"], r.headers["ETag"]) for r in replies.values()} == {
        ("no-store", None)
    }
    for limit, status in {"msr:0.02": 200, "msr:0.019": 422, "msfs:99": 422, "msfs:0": 200}.items():
        site.get(limit, "cat.jpg", tenant="free").expect(status)


def test_how_long_a_reply_may_be_cached(site):
    reply = site.at(CAT).expect()
    assert reply.headers["Cache-Control"] == "max-age=31536000, public"
    assert not [name for name in reply.headers if name.startswith("Kiln-")]
    assert site.at(CAT, "free").headers["Cache-Control"] == "no-cache"
    control = site.at(f"/exp:{int(time.time()) + 1000}{CAT}").headers["Cache-Control"]
    assert 800 < int(control.removeprefix("max-age=").split(",")[0]) <= 1000
    head = site.at(CAT, method="HEAD").expect()
    for name in ("Content-Length", "Content-Type", "ETag", "Cache-Control"):
        assert head.headers[name] == reply.headers[name]


def test_an_unchanged_image_is_304_without_a_job(site):
    name = site.add(noise(9, 9))
    first = site.get("w:5", name, tenant="auto").expect()
    tag = first.headers["ETag"]
    for known in (tag, f'"other", {tag.removeprefix("W/")}', "*"):
        again = site.get("w:5", name, tenant="auto", headers={"If-None-Match": known}).expect(304)
        assert "decode" in first.headers["Server-Timing"]
        assert "decode" not in again.headers["Server-Timing"]
        for header in ("ETag", "Cache-Control", "Vary"):
            assert again.headers.get_all(header) == first.headers.get_all(header)
    known = {"If-None-Match": tag}
    site.get("w:6", name, tenant="auto", headers=known).expect()
    site.get("w:5", name, tenant="auto", headers=known | {"Accept": "image/webp"}).expect()
    site.get("w:5", name, tenant="auto", headers=known | {"DPR": "1.5"}).expect()
    site.add(noise(9, 8), name)
    site.get("w:5", name, tenant="auto", headers=known).expect()


def test_a_connection_is_in_step_after_304_and_head(site):
    start = f"/img/shop{signed(CAT)} HTTP/1.1\r\nHost: a\r\n"
    requests = f"GET {start}If-None-Match: *\r\n\r\nHEAD {start}\r\n"
    requests += f"GET {start}Connection: close\r\n\r\n"
    with socket.create_connection(("127.0.0.1", site.server.port), 120) as connection:
        connection.sendall(requests.encode())
        *heads, body = connection.makefile("rb").read().split(b"\r\n\r\n", 3)
    assert [head[:12] for head in heads] == [b"HTTP/1.1 304", b"HTTP/1.1 200", b"HTTP/1.1 200"]
    assert body.startswith(b"\xff\xd8")


def test_the_tag_follows_the_presets_and_the_watermark(start_server, site):
    def variant(name, preset="wm:1", mark="mark.png"):
        return tenant(name, site.folder, presets={"p": preset}, watermark=str(site.folder / mark))

    tenants = [variant("a"), variant("same"), variant("b", "wm:1:so"), variant("c", mark="cat.jpg")]
    other = Site(start_server(config=config(*tenants)), site.folder)
    tags = [other.get("pr:p", "cat.jpg", tenant=one["id"]).headers["ETag"] for one in tenants]
    assert tags[0] == tags[1]
    assert len(set(tags)) == 3
    wait_until(lambda: "/img/{tenant}/{path}" in other.server.log(), "the request's line")
    assert "cat.jpg" not in other.server.log()


class Origin(http.server.BaseHTTPRequestHandler):
    """The path is a status, or names the header that a picture comes with."""

    def do_GET(self):
        name = self.path.strip("/")
        validators = {
            "etag": ("ETag", "If-None-Match", '"v1"'),
            "date": ("Last-Modified", "If-Modified-Since", "Tue, 01 Jan 2019 00:00:00 GMT"),
            "private": ("Cache-Control", "", "private"),
            "long": ("Cache-Control", "", "x, " * 100 + "private"),
            "lines": ("Cache-Control", "", "max-age=7\r\nCache-Control: private"),
            "stale": ("Expires", "", "0"),
        }
        header, condition, value = validators.get(name, ("Cache-Control", "", "max-age=7"))
        status = int(name) if name.isdigit() else 304 if self.headers[condition] == value else 200
        body = encode(noise(4, 4), "PNG") if status == 200 else b""
        self.server.seen.append((status, self.headers))
        self.send_response(status)
        self.send_header(header, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_an_origin_is_asked_whether_it_changed_and_its_errors_are_relayed(start_server, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Origin) as origin:
        origin.seen = []
        threading.Thread(target=origin.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{origin.server_port}/"
        shop = tenant("shop", tmp_path, sources=[url], base_url=url, cache_control_passthrough=True)
        site = Site(start_server(config=config(shop)), tmp_path)
        for name, origin_status in {"etag": 304, "date": 304, "none": 200}.items():
            tag = site.at(f"/plain/{name}").expect().headers["ETag"]
            again = site.at(f"/plain/{name}", headers={"If-None-Match": tag}).expect(304)
            assert (again.headers["ETag"], origin.seen[-1][0]) == (tag, origin_status)
        assert again.headers["Cache-Control"] == "max-age=7"
        passed = {"long": "no-store", "lines": "max-age=7, private"}
        assert {
            name: site.at(f"/plain/{name}").headers["Cache-Control"] for name in passed
        } == passed
        controls = {"none": "max-age=7, public", "private": "private", "stale": "no-cache"}
        for name, control in controls.items():
            assert site.at(f"/exp:{2**40}/plain/{name}").headers["Cache-Control"] == control

        forged = tag.split(".")[0] + ".e" + base64url(b'"v1"\r\nX-Added: 1') + '"'
        site.at("/plain/none", headers={"If-None-Match": forged}).expect()
        assert not {"If-None-Match", "X-Added"} & set(origin.seen[-1][1])

        for status in (400, 401, 403, 404, 410, 429, 451, 499, 500, 503):
            relayed = status if status < 500 else 502
            reply = site.at(f"/plain/{status}")
            assert reply.json(relayed)["status"] == relayed
            assert reply.headers["Cache-Control"] == "no-store"
        wait_until(lambda: '"status":451' in site.server.log(), "the request's line")
        origin.shutdown()


def test_a_file_name_stays_text(site):
    def disposition(options, source="cat.jpg"):
        return site.get(options, source).expect().headers["Content-Disposition"]

    assert disposition("f:png") == 'inline; filename="cat.png"'
    assert disposition("fn:my%20cat/att:1") == 'attachment; filename="my cat.jpg"'
    assert disposition("", site.add(noise(2, 2), ".png")) == 'inline; filename="image.png"'
    name = 'ké"; a=b,\r\nX ../%41'
    assert disposition(f"fn:{base64url(name.encode())}:1") == disposition(f"fn:{quote(name, '')}")
    message = Message()
    message["Content-Disposition"] = disposition(f"fn:{quote(name, '')}")
    _, plain, extended = message.get_params(header="Content-Disposition")
    assert plain == ("filename", "k___; a=b,__X ..__41.jpg")
    assert extended[1][2].encode("latin-1").decode() == 'ké"; a=b,__X .._%41.jpg'
    assert disposition("fn:" + "%E2%82%AC" * 99).endswith("''" + "%E2%82%AC" * 66 + ".jpg")


def test_urls_count_against_the_tenants_rate(start_server, site):
    shop = tenant("shop", site.folder) | {"rate_per_second": 0.001, "burst": 1}
    other = Site(start_server(config=config(shop)), site.folder)
    other.at(CAT).expect()
    other.at(CAT).problem(429, "rate_limited")
    metrics = other.server.with_key(ADMIN_KEY).get("/metrics").body.decode()
    assert 'route="/img/{tenant}/{path}",tenant="shop",op="image"' in metrics


def test_a_folder_is_served_without_keys_but_not_to_other_sites(start_server, site):
    server = start_server("--images", str(site.folder))
    assert picture(server.get(f"/img/anonymous/_{CAT}")).size == (20, 10)
    server.get(f"/img/anonymous/_{CAT}", {"Host": "rebound.example"}).problem(403, "forbidden")


@pytest.mark.parametrize(
    ("delivery", "words"),
    [
        ({"presets": {"p": "rs:filll:9"}}, ['"p"', "'fill'"]),
        ({"presets": {"p": "pr:gone"}}, ["'gone'"]),
        ({"presets": {"p": "w"}}, ["colon"]),
        ({"auto_formats": ["png"]}, ["auto_formats"]),
        ({"preferred_formats": ["heic"]}, ["preferred_formats"]),
        ({"watermark_opacity": 2}, ["watermark_opacity"]),
        ({"path_prefix": "img/"}, ["path_prefix"]),
    ],
)
def test_a_bad_setting_is_named_at_the_start(tmp_path, delivery, words):
    (tmp_path / "config").write_text(json.dumps(config(tenant("shop", tmp_path, **delivery))))
    result = run_kiln("check", "--config", str(tmp_path / "config"))
    assert result.returncode == 2
    assert [word for word in words if word not in result.stderr] == []
