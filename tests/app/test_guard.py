import socket
from unittest import mock

import httpx

from tests import toy
from tests.app.client import ask, browse_all


def test_only_loopback_hosts_are_answered(address):
    ours = ["localhost:7860", "LOCALHOST", "127.0.0.1:9000", "[::1]:7860"]
    foreign = ["site.example", "localhost.site.example", "127.0.0.1.site.example:80", "site.example:80@localhost", ""]
    for path in ("/", "/api/site"):
        statuses = {host: ask(address, path, Host=host).status for host in ours + foreign}
        assert statuses == dict.fromkeys(ours, 200) | dict.fromkeys(foreign, 403)


def test_another_site_can_link_to_the_page_and_do_nothing_else(address, own_site):
    browse_all(address)
    for origin in ("http://site.example", "http://127.0.0.1:1", "null"):
        assert ask(address, "/api/appearances/1/case", "POST", Origin=origin).status == 403
    assert ask(address, "/api/appearances/1/crop", Sec_Fetch_Site="same-site").status == 403
    assert own_site.open().cases.all() == {}

    assert ask(address, "/api/appearances/1/case", "POST", Origin=address).status == 200
    linked = ask(address, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="navigate")
    assert linked.status == 200
    assert "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_the_environment_cannot_open_gradios_other_doors(serve, own_site, monkeypatch):
    for name in ("ANALYTICS_ENABLED", "SHARE", "RUN_HISTORY", "VIBE_MODE", "MCP_SERVER", "SSR_MODE"):
        monkeypatch.setenv(f"GRADIO_{name}", "True")
    monkeypatch.setenv("GRADIO_ALLOWED_PATHS", str(own_site.index))
    address = serve(own_site.open())

    config = ask(address, "/config").json()
    assert [name for name in ("analytics_enabled", "run_history", "vibe_mode", "mcp_server") if config[name]] == []
    closed = [
        f"/gradio_api/file={own_site.index}/site.toml",
        f"/gradio_api/file={address}/config",
        "/gradio_api/runs",
        "/monitoring",
        "/docs",
    ]
    assert {ask(address, path).status for path in closed} == {404}
    assert ask(address, "/gradio_api/upload", "POST", b"").status == 404


def test_pictures_of_people_are_kept_out_of_the_browsers_cache(address):
    browse_all(address)
    crop = ask(address, "/api/appearances/1/crop")
    assert (crop.status, crop.headers["Cache-Control"]) == (200, "no-store")


def test_no_file_of_the_gallery_or_the_index_is_served_by_its_path(address, own_site):
    files = [own_site.gallery / toy.GROUP, own_site.index / "index.sqlite", own_site.index / "audit.sqlite"]
    starts = ["", "/file=", "/gradio_api/file=", "/api", "/page/", "/static/", "/assets/", "/svelte/"]
    starts += [f"/{folder}{up * 12}" for folder in ("page", "static", "assets", "svelte") for up in ("/..", "/%2e%2e")]
    answers = {start + str(file): ask(address, start + str(file)) for start in starts for file in files}
    assert {path: answer.status for path, answer in answers.items() if answer.status not in (403, 404)} == {}


def test_no_address_is_fetched_for_a_caller(address, monkeypatch):
    resolve, named, client = socket.getaddrinfo, [], mock.Mock(side_effect=OSError)

    def only_the_page(host, *rest, **options):
        if host == "127.0.0.1":
            return resolve(host, *rest, **options)
        named.append(host)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", only_the_page)
    monkeypatch.setattr(httpx.Client, "send", client)
    monkeypatch.setattr(httpx.AsyncClient, "send", client)
    elsewhere = "http://site.example/a.jpg"
    for start in ("/gradio_api/file=", "/gradio_api/proxy=", "/file=", "/static/", "/assets/", "/page/"):
        assert ask(address, start + elsewhere).status in (403, 404)
    for upload in (elsewhere.encode(), {"url": elsewhere}, f"#EXTM3U\n#EXTINF:1,\n{elsewhere}\n".encode()):
        assert ask(address, "/api/pictures", "POST", upload).status == 400
    assert (named, client.call_count) == ([], 0)


def test_a_proxy_that_was_not_named_cannot_open_the_page_to_the_network(address):
    refused = ask(address, "/api/site", X_Forwarded_For="192.0.2.7")
    assert (refused.status, "--proxy" in refused.json()["problem"]) == (403, True)
