"""A loopback website, which also stands in for a search engine and for a proxy."""

import contextlib
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.script import Gate


@dataclass
class Served:
    body: bytes | str = b""
    content_type: str = "text/html"
    status: int = 200
    headers: dict = field(default_factory=dict)
    drip: Gate | None = None
    """After the body it sends a space at a time, until the gate opens or the client hangs up."""


class Website(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        """By path. A request to a proxy has the whole address as its path."""
        self.requests = []
        """(path with query, headers)"""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def redirect(location, **headers):
    return Served(status=302, headers={"location": location, **headers})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        page = self.server.pages.get(self.path.partition("?")[0], Served(status=404))
        with contextlib.suppress(ConnectionError):
            self.send_response(page.status)
            for name, value in {"content-type": page.content_type, **page.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page.body.encode() if isinstance(page.body, str) else page.body)
            while page.drip and not page.drip.opened.wait(0.02):
                page.drip.reached.set()
                self.wfile.write(b" ")
