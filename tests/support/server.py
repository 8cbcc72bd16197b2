"""A loopback server that speaks all three APIs and each provider's dialect of them, with a scripted model behind them."""

import collections
import contextlib
import json
import re
import socket
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import streams, strict
from tests.support.dialects import CHAT, DIALECTS, MESSAGES, PLAIN, RESPONSES
from tests.support.script import Fail, Say, Seen, Usage, count_tokens

APIS = {"/v1/messages": MESSAGES, "/v1/responses": RESPONSES, "/v1/chat/completions": CHAT}
_MODEL_IN_PATH = {
    "bedrock": r"/model/([^/]+)/invoke-with-response-stream",
    "vertex": r"/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/([^/]+):streamRawPredict",
}
_LONGEST_HOLD_SECONDS = 100


class ScriptedModel:
    def __init__(self):
        self.requests = []
        self.rejections = []
        """Malformed requests. A test fails if it leaves any here."""
        self.tokens_counted = self.output_counted = 0
        self.seconds_busy = 0.0
        self.key = None
        self.window = None
        self.body_limit = None
        self.models = {"main": {}, "other": {}}
        self.pages = {}
        self.posts = {}
        self.otherwise = lambda seen: Fail(400, f"invalid: the script has no reply to {seen.news[-200:]!r}")
        self._steps = collections.deque()
        self._prefixes = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *steps):
        """Queue replies: a string, a Say, a Fail, or a function from the request to one of those."""
        self._steps.extend(steps)

    @property
    def last(self):
        return self.requests[-1]

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, dialect, raw, headers, model_in_path=None):
        if self.body_limit and len(raw) > self.body_limit:
            return None, Fail(413, "Request exceeds the maximum size", "request_too_large")
        try:
            body = json.loads(raw.decode())
            if model_in_path:
                strict.require("anthropic_version" in body, "anthropic_version: Field required")
                body["model"] = model_in_path
            seen = Seen(dialect.api, body, headers, *strict.read(body, dialect), dialect.name)
            limit = strict.stated_limit(body, dialect)
        except (strict.Rejected, AttributeError, KeyError, TypeError, ValueError) as error:
            self.rejections.append(f"{dialect.name or dialect.api}: {error!r}")
            return None, Fail(getattr(error, "status", 400), str(error), "invalid_request_error")
        if body["model"] not in self.models:
            return None, Fail(404, f"The model {body['model']} does not exist", "not_found_error")
        if limit:
            return None, Fail(400, limit, "invalid_request_error")
        if self.window and seen.tokens > self.window:
            said = dialect.overflow.format(tokens=seen.tokens, window=self.window, excess=seen.tokens - self.window)
            return None, Fail(400, said, raw=None if said else b"")
        with self._lock:
            self.requests.append(seen)
            step = self._steps.popleft() if self._steps else self.otherwise
        step = step(seen) if callable(step) else step
        return seen, Say(step) if isinstance(step, str) else step

    def usage(self, seen, say):
        """Sent, cached and produced tokens. Whatever repeats the start of an earlier request is cached."""
        cached, prefix = 0, hash((seen.dialect, seen.body["model"], seen.system))
        with self._lock:
            for length, part in enumerate(seen.parts, 1):
                prefix = hash((prefix, part))
                cached = length if prefix in self._prefixes else cached
                self._prefixes.add(prefix)
            sent = say.input_tokens or seen.tokens
            produced = len(say.text + say.thinking + "".join(arguments for _, arguments in say.calls)) // 4 + 1
            self.tokens_counted += sent + produced
            self.output_counted += produced
        return Usage(sent, min(sent, count_tokens(seen.system, seen.parts[:cached])) if cached else 0, produced)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def handle_error(self, request, client_address):
        with contextlib.suppress(ConnectionError):  # An interrupted client hangs up.
            raise  # noqa: PLE0704


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _route(self):
        """Sets the dialect, and gives the path without its prefix."""
        path = self.path.partition("?")[0]
        first, _, rest = path[1:].partition("/")
        self.dialect = DIALECTS.get(first) or PLAIN[APIS.get(path, CHAT)]
        return f"/{rest}".removeprefix(self.dialect.root) if self.dialect.name else path

    def do_GET(self):
        model, path = self.server.model, self._route()
        if not self._is_authorised():
            return
        pages = {"/v1/models": {"data": [{"id": name, **facts} for name, facts in model.models.items()]}} | model.pages
        self._json(200, pages[path]) if path in pages and self.dialect.has_listing else self._fail(
            Fail(404, "Not found")
        )

    def do_POST(self):
        length = int(self.headers["content-length"])
        model, raw = self.server.model, self.rfile.read(length)
        if len(raw) < length:  # The client was killed while sending, which is not a malformed request.
            return
        path = self._route()
        if not self._is_authorised():
            return
        model_in_path, is_served = None, APIS.get(path) == self.dialect.api
        if pattern := _MODEL_IN_PATH.get(self.dialect.name):
            is_served = re.fullmatch(f"(?:/v1)?{pattern}", path)
            model_in_path = is_served and urllib.parse.unquote(is_served[1])
        if not is_served:
            self._json(200, model.posts[self.path]) if self.path in model.posts else self._fail(Fail(404, "Not found"))
            return
        started = time.perf_counter()
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen, step = model.reply_to(self.dialect, raw, headers, model_in_path)
        self._fail(step) if isinstance(step, Fail) else self._stream(seen, step, started)

    def _is_authorised(self):
        key = self.server.model.key
        given = self.headers.get("api-key" if self.dialect.name == "azure" else "x-api-key")
        given = given or self.headers.get("authorization", "").removeprefix("Bearer ")
        if key and given != key:
            self._fail(Fail(401, f"Incorrect API key provided: {given}", "authentication_error"))
        return not key or given == key

    def _stream(self, seen, say, started):
        model, is_aws = self.server.model, self.dialect.name == "bedrock"
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream" if is_aws else "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        pending, is_first = "", True
        events = streams.STREAMS[seen.api](say, seen.body, model.usage(seen, say), self.dialect)
        if say.tamper:
            events = say.tamper([event for event in events if event is not streams.PIECE])
        for event in events:
            if event is not streams.PIECE:
                pending += event
            elif say.pace:
                self._chunk(pending)
                pending = ""
                if model._closed.wait(say.pace):
                    return
            elif is_first and (say.gate or say.breaks):
                self._chunk(pending)
                pending, is_first = "", False
                if say.gate:
                    self._hold(say.gate, seen.api)
                if say.breaks == "reset":
                    self.close_connection = True
                    self.connection.shutdown(socket.SHUT_RDWR)
                    return
                if say.breaks:
                    pending = streams.ERRORS[seen.api] if say.breaks == "error" else ": end\n\n"
                    break
        model.seconds_busy += time.perf_counter() - started
        self._chunk(pending, then=b"0\r\n\r\n")

    def _hold(self, gate, api):
        gate.reached.set()
        for _ in range(_LONGEST_HOLD_SECONDS * 20):
            if gate.opened.wait(0.05) or self.server.model._closed.is_set():
                return
            self._chunk(streams.PINGS[api])

    def _chunk(self, text, then=b""):
        data = streams.aws_frames(text) if self.dialect.name == "bedrock" else text.encode()
        if self._headers_buffer:  # Not earlier, or the client would be at work during `seconds_busy`.
            self.end_headers()
        self.wfile.write((b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + then)

    def _fail(self, fail):
        self._json(fail.status, self.dialect.error(fail) if fail.raw is None else fail.raw, fail.headers)

    def _json(self, status, value, headers=None):
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-type": "application/json", "content-length": len(data), **(headers or {})}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)
