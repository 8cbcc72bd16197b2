"""Which proxy an address goes through. The HTTP client's own reading of `no_proxy` fails on IPv6 and on ranges."""

import contextlib
import ipaddress
import urllib.request
from collections.abc import Mapping
from urllib.parse import urlsplit


def proxy_for(url: str, environment: Mapping[str, str] | None = None) -> str | None:
    """Without an environment, the settings are this process's, or on macOS the system's."""
    settings = urllib.request.getproxies() if environment is None else _settings_in(environment)
    address = urlsplit(url)
    proxy = (settings.get(address.scheme) or settings.get("all") or "").strip()
    if not proxy or _is_exempt(address.hostname or "", address.port, settings.get("no", "")):
        return None
    scheme, separator, rest = proxy.partition("://")
    if not separator:
        return f"http://{proxy}"
    return f"socks5://{rest}" if scheme.lower() == "socks" else proxy


def proxy_unless_loopback(url: str) -> str | None:
    """For a server that the user has configured. A proxy cannot reach one on this machine."""
    return None if is_loopback(url) else proxy_for(url)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host == "localhost" or any(_is_within(host, each) for each in ("127.0.0.0/8", "::1", "0.0.0.0"))


def without_password(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"


def _settings_in(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: environment.get(f"{name}_proxy") or environment.get(f"{name.upper()}_PROXY", "")
        for name in ("http", "https", "all", "no")
    }


def _is_exempt(host: str, port: int | None, exemptions: str) -> bool:
    entries = [each.removeprefix("*.") for each in exemptions.replace(",", " ").split()]
    by_name = urllib.request.proxy_bypass_environment(  # type: ignore[attr-defined]
        f"{host}:{port}" if port else host, {"no": ",".join(entries)}
    )
    return by_name or any(each == "*" or _is_within(host, each.strip("[]")) for each in entries)


def _is_within(host: str, network: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    return False
