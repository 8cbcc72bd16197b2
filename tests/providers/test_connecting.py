"""Presets, keys, headers and proxies."""

import socket
import socketserver
import threading

import pytest

from prime_tui.api import Options
from prime_tui.api.live_check import check_live
from prime_tui.core.commands import SetModel
from prime_tui.core.config import load_config
from prime_tui.core.credentials import Credentials, save_key
from prime_tui.providers.catalog import find_endpoint
from prime_tui.providers.types import Endpoint
from prime_tui.runtime.web import download
from prime_tui.runtime.web.errors import WebError
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.proxies import proxy_for
from tests.support import APIS, Fail, cell


def test_a_key_is_enough_and_the_default_keeps_its_order(tmp_path, monkeypatch):
    home = Home.at(tmp_path)
    for variable, provider in (
        ("GROQ", "groq"),
        ("GEMINI", "gemini"),
        ("OPENAI", "openai"),
        ("ANTHROPIC", "anthropic"),
    ):
        monkeypatch.setenv(f"{variable}_API_KEY", "a-long-enough-key")
        assert Credentials(home, load_config(home)).default_model().startswith(f"{provider}/")


def test_the_users_own_provider_inherits_nothing_from_a_new_preset(home, configure, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "a-long-enough-key")
    configure({"providers.mistral": {"api": "openai-chat", "base_url": "https://llm.example.com/v1"}})
    config = load_config(home)
    assert Credentials(home, config).key("mistral") is None
    assert Endpoint("mistral", config.providers["mistral"]).dialect.rules.demands == ()


async def test_a_presets_key_is_left_to_kernels_until_it_is_in_use(client, project, model, ask, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "a-long-enough-key")
    session = await client.create(project)
    model.will(cell("import os; print(os.environ.get('GROQ_API_KEY'))"), "ok")
    await ask(session)
    assert model.last.results[0].strip() == "a-long-enough-key"
    await session.command(SetModel("groq/any"))
    await session.result()
    assert "GROQ_API_KEY" in (await session.setup()).secrets.variables


@pytest.mark.parametrize("maker", ["anthropic", "openai"])
async def test_an_sdks_variables_reach_its_maker_alone(client, project, model, ask, monkeypatch, maker):
    for name, value in {"BASE_URL": f"{model.url}/v1", "CUSTOM_HEADERS": "X-Mine: 1", "ORG_ID": "org"}.items():
        monkeypatch.setenv(f"{maker.upper()}_{name}", value)
    model.otherwise = lambda _: "ok"
    for provider in (maker, *APIS):
        await ask(await client.create(project, Options(model=f"{provider}/main")))
    got = [bool({"x-mine", "openai-organization"} & seen.headers.keys()) for seen in model.requests]
    assert got == [True, False, False, False]


@pytest.mark.parametrize("provider", APIS)
async def test_headers_and_extra_body_are_sent(client, project, model, ask, configure, monkeypatch, provider):
    table = f"providers.{provider}"
    configure(
        {
            f"{table}.headers": {"X-Team": "${TEAM}"},
            f"{table}.extra_body": {"service_tier": "flex", "metadata": {"user_id": "me"}},
        }
    )
    configure({f"{table}.models.main.extra_body": {"service_tier": "auto"}})
    session = await client.create(project, Options(model=f"{provider}/main"))
    assert "needs ${TEAM}, which is not set" in (await ask(session)).text
    monkeypatch.setenv("TEAM", "red")
    model.will("ok")
    await ask(session)
    assert (model.last.headers["x-team"], model.last.body["service_tier"], model.last.body["metadata"]) == (
        "red",
        "auto",
        {"user_id": "me"},
    )


async def test_a_key_command_is_run_again_when_its_key_is_refused(session, model, ask, configure, tmp_path):
    configure({"providers.chat.api_key_command": f"cat {tmp_path}/key"})
    assert "failed with exit code 1" in (await ask(session)).text
    for model.key in ("the-first-key", "the-second-key"):
        (tmp_path / "key").write_text(f"{model.key}\nnotes\n")
        model.will("ok")
        assert (await ask(session)).text == "ok"
    assert "the-second-key" in (await session.setup()).secrets.values


@pytest.mark.parametrize(
    ("url", "exempt", "expected"),
    [
        ("https://example.com", "fd00::/8,[::1]", "socks5://proxy:1"),
        ("http://[fd00::5]:80", "fd00::/8,[::1]", None),
        ("http://[::1]", "fd00::/8, [::1]", None),
        ("http://10.1.2.3", "10.0.0.0/8", None),
        ("https://llm.example.com", "*.example.com", None),
        ("https://notexample.com", "example.com", "socks5://proxy:1"),
    ],
)
def test_no_proxy_takes_names_and_ranges(url, exempt, expected):
    assert proxy_for(url, {"ALL_PROXY": "socks://proxy:1", "no_proxy": exempt}) == expected


@pytest.fixture
def socks_proxy(model):
    """Takes every connection to the scripted model."""

    def pump(source, target):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(512)
                self.request.sendall(answer)
            with socket.create_connection(("127.0.0.1", int(model.url.rpartition(":")[2]))) as server:
                threading.Thread(target=lambda: self.relay(server), daemon=True).start()
                pump(self.request, server)

        def relay(self, server):
            while data := server.recv(65536):
                self.request.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


@pytest.mark.parametrize("provider", ["chat", "anth"])
async def test_a_socks_proxy_is_used(client, project, model, ask, configure, monkeypatch, socks_proxy, provider):
    monkeypatch.setenv("http_proxy", f"socks://{socks_proxy}")
    monkeypatch.setenv("no_proxy", "fd00::/8,[::1]")
    configure({f"providers.{provider}.base_url": "http://model.invalid/v1"})
    model.will("ok")
    assert (await ask(await client.create(project, Options(model=f"{provider}/main")))).text == "ok"


async def test_a_dead_proxy_is_named_and_a_local_model_avoids_it(session, model, ask, configure, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("http_proxy", f"http://me:secret@{address}")
        monkeypatch.setenv("no_proxy", "")
        model.will("ok")
        assert (await ask(session)).text == "ok"
        configure({"providers.chat.base_url": "http://model.invalid/v1"})
        assert f"through the proxy http://{address} (" in (await ask(session)).text


@pytest.fixture
def failing_proxy():
    """Answers anything with HTTP's 502."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            while self.request.recv(65536):
                pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


@pytest.mark.parametrize("provider", ["chat", "anth"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_answers_badly_is_named(
    client, project, ask, configure, monkeypatch, failing_proxy, provider, scheme
):
    monkeypatch.setenv("http_proxy", f"{scheme}://me:secret@{failing_proxy}")
    monkeypatch.setenv("no_proxy", "")
    configure({f"providers.{provider}.base_url": "http://model.invalid/v1"})
    result = await ask(await client.create(project, Options(model=f"{provider}/main")))
    assert f"through the proxy {scheme}://{failing_proxy}" in result.text


async def test_a_fetch_says_when_its_proxy_is_not_a_socks_one(failing_proxy):
    with pytest.raises(WebError, match="does not speak SOCKS 5"):
        async with download.get("http://page.invalid/", {}, {"ALL_PROXY": f"socks5://{failing_proxy}"}):
            pass


def test_a_saved_key_does_not_follow_a_variable_to_a_gateway(home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example.com/v1")
    save_key(home, "openai", "the-makers-own-key")
    config = load_config(home)
    assert find_endpoint("openai", config, Credentials(home, config)).url == "https://api.openai.com/v1"


def test_extra_body_cannot_pass_a_budget(home, configure):
    configure({"providers.chat.extra_body": {"max_tokens": 60_000}})
    with pytest.raises(UsageError, match="Set max_output_tokens instead"):
        load_config(home)


async def test_the_live_check_hides_keys_and_goes_on_after_a_refusal(home, model, configure, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-header-secret")
    configure({"providers.chat.headers": {"X-Token": "${TOKEN}"}, "providers.chat.replay_thinking": False})
    model.will(cell("1", thinking="hm"))
    model.otherwise = lambda seen: Fail(400, "Bad a-header-secret") if seen.texts("image") else "ok"
    found = {each.check: each async for each in check_live(home)}
    assert [found[name].status for name in ("cell", "image", "interrupt", "thinking")] == ["ok", "fail", "ok", "warn"]
    assert "Bad [redacted key]" in found["image"].detail
