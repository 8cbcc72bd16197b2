"""Where an address leads, and whether what is at a path can be made again."""

import ipaddress
import posixpath
import re

_ADDRESS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]{1,10})://(?:[^/@\s]*@)?(?P<url>\[[\da-f:]+\]|[^/:?#\s]+)"
    r"|[\w.+$-]+@(?P<login>[\w.$-]*\w)"
    r"|(?P<remote>[\w.$-]{2,}):(?!//)"
    r"|(?P<bare>(?:[\w-]+\.)+(?:[a-z]{2,}|\d+))(?:/|$)",
    re.I,
)
_OWN_NETWORKS = [
    ipaddress.ip_network(each)
    for each in ("127.0.0.0/8", "0.0.0.0/32", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128")
]
_OWN_DOMAINS = (".localhost", ".local", ".internal")
_GENERATED = re.compile(
    r"(?:^|[/._$-])(?:te?mp(?:dir)?|scratch|\w*cache_*|caches|build|dist|out|target|node_modules|venv|tox|next"
    r"|coverage|htmlcov|egg-info|generated|py[co]|o|class|lock|pid|orig|swp|DS_Store)(?:$|[/._-])",
    re.I,
)


def host_in(word: str) -> str:
    """Of a URL, `user@host`, `host:path` or `host.name/path`. Empty for any other word."""
    found = _ADDRESS.match(word[:500])
    if not found or found["scheme"] in ("file", "sqlite"):
        return ""
    host = (found["url"] or found["login"] or found["remote"] or found["bare"]).lower()
    # A bucket has no dot in its name, and would pass for a container on this machine.
    return f"{found['scheme']}://{host}" if found["scheme"] in ("s3", "gs", "az") else host


def is_local(host: str) -> bool:
    """On this machine, or its private network."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost" or host.endswith(_OWN_DOMAINS)
    return any(address in network for network in _OWN_NETWORKS)


def outside_host(word: str) -> str:
    host = host_in(word)
    is_container = word.startswith("http") and "." not in host
    return "" if is_container or is_local(host) else host


def is_generated(path: str) -> bool:
    """Build output, caches and temporary files."""
    return bool(_GENERATED.search(posixpath.normpath(path)))


def is_loss(path: str, *, is_recursive: bool) -> bool:
    """Deleting one named file of the project is ordinary work, unless it is a database."""
    is_wide = is_recursive or "*" in path or path.startswith(("/", "~", "$HOME", "..", ".git/"))
    return (is_wide or path.endswith((".db", ".sqlite", ".sqlite3"))) and not is_generated(path)
