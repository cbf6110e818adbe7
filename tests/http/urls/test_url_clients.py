"""URLs as their users make and load them: Kiln's commands, an imgproxy client, and a browser
behind a cache."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from docs.browser import Browser
from harness import Client, Server, binary_path, noise, run_kiln, wait_until
from url_site import KEY, SALT, Site, config, picture, signed

ROOT = Path(__file__).parents[3]

CLIENT_SCRIPT = """
from imgproxy import ImgProxy
make = ImgProxy.factory(proxy_host="/img/shop", key="{key}", salt="{salt}")
cat = "local:///cat.jpg"
print(make(cat))
print(make(cat, width=60, height=40, gravity="sm", extension="webp"))
print(make(cat, "pd:5", "bg:ff0000", width=300, resizing_type="fit", enlarge=True))
print(make(cat, width=30, height=30, resizing_type="fill", gravity="fp:0.1:0.9")("dpr:2", "q:50"))
"""


def test_an_unchanged_imgproxy_client(site):
    python = ROOT / ".venv/bin/python"
    if not list(ROOT.glob(".venv/lib/*/site-packages/imgproxy*")):
        pytest.skip("needs imgproxy in .venv: see .ci/requirements.txt")
    script = CLIENT_SCRIPT.format(key=KEY, salt=SALT)
    urls = subprocess.check_output([python, "-c", script], text=True, timeout=60).split()
    pictures = [picture(site.server.get(url)) for url in urls]
    assert [(one.format, one.size) for one in pictures] == [
        ("JPEG", (200, 100)),
        ("WEBP", (60, 40)),
        ("JPEG", (310, 160)),
        ("JPEG", (60, 60)),
    ]


def test_sign(site):
    def sign(*arguments):
        flags = ["--config", str(site.server.config_path), "--listen", "127.0.0.1:81"]
        return run_kiln("sign", *arguments, *flags)

    path = "/w:20/plain/local:///cat.jpg"
    assert sign("shop", path).stdout == f"https://img.shop.example{signed(path)}\n"
    assert sign("open", path[1:]).stdout == f"http://127.0.0.1:81/img/open/_{path}\n"
    site.add(noise(3, 2), "é #^.png")
    url = sign("short", "plain/local:///é #^.png").stdout.strip()
    assert picture(site.server.get(url.removeprefix("http://127.0.0.1:81"))).size == (3, 2)
    site.add(noise(3, 2), "100%.png")
    for typed in ("100%.png", "100%25.png"):
        url = sign("short", f"plain/local:///{typed}").stdout.strip()
        assert url.endswith("/100%25.png")
        site.server.get(url.removeprefix("http://127.0.0.1:81")).expect()
    assert '"hosts"' in sign("--help").stdout
    for arguments, word in {
        ("shpo", path): "'shop'",
        ("keyless", path): '"signing"',
        ("shop", f"/rot:5{path}"): "'rot'",
        ("shop",): "kiln sign shop",
    }.items():
        result = sign(*arguments)
        assert (result.returncode, result.stdout, word in result.stderr) == (2, "", True)


def import_imgproxy(**variables):
    return run_kiln("import-imgproxy", env={f"IMGPROXY_{k}": v for k, v in variables.items()})


def test_an_imported_tenant_serves_the_old_urls(start_server, site, tmp_path):
    (tmp_path / "presets").write_bytes(b"\xef\xbb\xbf# Ours\r\n\r\nsmall = w:40\r\n")
    result = import_imgproxy(
        KEY=f"00, {KEY}",
        SALT=f"01,{SALT}",
        LOCAL_FILESYSTEM_ROOT=str(site.folder),
        ALLOWED_SOURCES="local://",
        URL_REPLACEMENTS="mine://=local:///",
        PRESETS="default=pd:1,square=rs:fill:9:9",
        PRESETS_PATH=str(tmp_path / "presets"),
        QUALITY="50",
        FORMAT_QUALITY="webp=40, avif=30",
        ENFORCE_THUMBNAIL="true",
        AUTO_WEBP="true",
        AUTO_AVIF="false",
        TTL="60",
        DOWNLOAD_TIMEOUT="3",
        WATERMARK_OPACITY="0.3",
        SENTRY_DSN="a-secret",
        BASE_URL="",
    )
    assert (result.returncode, result.stderr) == (0, "Not carried over: IMGPROXY_SENTRY_DSN\n")
    imported = json.loads(result.stdout)
    assert imported["delivery"]["fetch_timeout_ms"] == 3000
    assert (
        imported["delivery"]["presets"]["default"] == "fq:jpeg:50/fq:webp:40:avif:30/eth:true/pd:1"
    )
    other = Site(start_server(config=config(imported)), site.folder)
    headers = {"Accept": "image/avif,image/webp"}
    reply = other.at("/pr:small/plain/mine://cat.jpg", "images", headers)
    assert (picture(reply).format, picture(reply).size) == ("WEBP", (42, 22))
    assert reply.headers["Cache-Control"] == "max-age=60, public"


def test_an_import_opens_no_more_than_imgproxy_did():
    def delivery(**variables):
        result = import_imgproxy(**variables)
        assert "would refuse" not in result.stderr
        return json.loads(result.stdout)["delivery"]

    assert delivery(TTL="9")["allow_unsigned"]
    assert "allow_unsigned" not in delivery(SECRET="s")
    assert delivery(BASE_URL="https://a.example/b/")["sources"] == ["https://a.example/b/"]
    assert delivery(USE_S3="1")["sources"] == ["https://*/", "http://*/", "s3://*/"]
    narrow = {"USE_S3": "1", "S3_ALLOWED_BUCKETS": "a,b", "ALLOWED_SOURCES": "s3://b/x/,s3://c/"}
    assert delivery(**narrow)["sources"] == ["s3://b/x/"]
    denied = delivery(USE_S3="1", S3_DENIED_BUCKETS="payroll")["sources"]
    assert denied == ["https://*/", "http://*/"]
    assert import_imgproxy(KEY="00").returncode == import_imgproxy().returncode == 2


@pytest.mark.skipif(not shutil.which("cjpeg"), reason="needs cjpeg")
def test_the_quick_start_prints_the_url_of_a_picture(tmp_path):
    """In a copy whose installing and building are already done."""
    (tmp_path / "build").mkdir()
    (tmp_path / "deploy").mkdir()
    (tmp_path / "build/kiln").symlink_to(binary_path())
    for step in ("install-packages", "build"):
        (tmp_path / "deploy" / step).symlink_to(shutil.which("true"))
    script = shutil.copy(ROOT / "deploy/quickstart", tmp_path / "deploy")
    without_serve = ["bash", "-c", 'shift; exec "$0" "$@"', script]
    with Server(program=without_serve) as server:
        found = wait_until(lambda: re.search(r"http://\S+(/img/\S+)", server.log()), "the URL")
        assert picture(server.get(found[1])).size == (600, 400)


NGINX_CONFIG = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/a; proxy_temp_path {folder}/b; fastcgi_temp_path {folder}/c;
    uwsgi_temp_path {folder}/d; scgi_temp_path {folder}/e;
    proxy_cache_path {folder}/cache keys_zone=images:1m;
    server {{
        listen 127.0.0.1:{port};
        root {folder};
        {location}
    }}
}}
"""


@contextlib.contextmanager
def nginx(folder, kiln_port):
    """With the manual's own location block."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not program:
        pytest.skip("needs nginx")
    page = (ROOT / "docs/guide/site.md").read_text()
    location = re.search(r"^location .*?^}", page, re.MULTILINE | re.DOTALL)[0]
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    location = location.replace(":8080", f":{kiln_port}")
    (folder / "conf").write_text(NGINX_CONFIG.format(folder=folder, port=port, location=location))

    def is_up():
        with contextlib.suppress(OSError):
            return Client(port).get("/index.html").status == 200

    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "conf"]) as process:
        try:
            wait_until(is_up, "nginx")
            yield port
        finally:
            process.terminate()


def test_a_browser_loads_a_srcset_through_a_cache_and_a_second_load_runs_no_job(site, tmp_path):
    def url(width):
        return "/img/auto" + signed(f"/w:{width}/plain/local:///cat.jpg")

    def requests():
        client = site.server.with_key("auto-key-for-these-tests")
        return client.get("/v1/usage").json()["usage"]["requests"]

    srcset = ", ".join(f"{url(width)} {width}w" for width in (40, 80, 160))
    (tmp_path / "index.html").write_text(f'<img srcset="{srcset}" sizes="80px">')
    before = requests()
    with nginx(tmp_path, site.server.port) as port:
        browser = Browser()
        try:
            for _ in range(2):
                browser.driver.get("about:blank")
                browser.driver.execute_cdp_cmd("Network.clearBrowserCache", {})
                browser.driver.get(f"http://127.0.0.1:{port}/index.html")
                source, height, transferred = browser.script(
                    """const { currentSrc, naturalHeight } = document.images[0];
                    const [entry] = performance.getEntriesByName(currentSrc);
                    return [currentSrc, naturalHeight, entry.transferSize];"""
                )
                assert (source, height) == (f"http://127.0.0.1:{port}{url(80)}", 40)
                assert transferred > 0, "the browser's own cache answered"
                assert requests() == before + 1
        finally:
            browser.driver.quit()
        assert picture(Client(port).get(url(80))).format == "JPEG", "Vary keeps formats apart"
