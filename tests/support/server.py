"""A loopback server that speaks all three APIs, with a scripted model behind them."""

import collections
import contextlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import streams
from tests.support.script import Fail, Say, Seen, count_tokens
from tests.support.strict import READERS, Rejected

APIS = {"/v1/messages": "anthropic", "/v1/responses": "openai-responses", "/v1/chat/completions": "openai-chat"}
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

    def reply_to(self, api, raw, headers):
        if self.body_limit and len(raw) > self.body_limit:
            return None, Fail(413, "Request exceeds the maximum size", "request_too_large")
        try:
            body = json.loads(raw.decode())
            seen = Seen(api, body, headers, *READERS[api](body))
        except (Rejected, KeyError, TypeError, ValueError) as error:
            self.rejections.append(f"{api}: {error!r}")
            return None, Fail(400, str(error), "invalid_request_error")
        if body["model"] not in self.models:
            return None, Fail(404, f"The model {body['model']} does not exist", "not_found_error")
        if self.window and seen.tokens > self.window:
            return None, Fail(400, f"prompt is too long: {seen.tokens} tokens > {self.window} maximum")
        with self._lock:
            self.requests.append(seen)
            step = self._steps.popleft() if self._steps else self.otherwise
        step = step(seen) if callable(step) else step
        return seen, Say(step) if isinstance(step, str) else step

    def usage(self, seen, say):
        """Sent, cached and produced tokens. Whatever repeats the start of an earlier request is cached."""
        cached, prefix = 0, hash((seen.body["model"], seen.system))
        with self._lock:
            for length, part in enumerate(seen.parts, 1):
                prefix = hash((prefix, part))
                cached = length if prefix in self._prefixes else cached
                self._prefixes.add(prefix)
            sent = say.input_tokens or seen.tokens
            produced = len(say.text + say.thinking + "".join(arguments for _, arguments in say.calls)) // 4 + 1
            self.tokens_counted += sent + produced
            self.output_counted += produced
        return sent, min(sent, count_tokens(seen.system, seen.parts[:cached])) if cached else 0, produced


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

    def do_GET(self):
        model, path = self.server.model, self.path.partition("?")[0]
        if not self._is_authorised():
            return
        pages = {"/v1/models": {"data": [{"id": name, **facts} for name, facts in model.models.items()]}} | model.pages
        self._json(200, pages[path]) if path in pages else self._fail(Fail(404, "Not found"))

    def do_POST(self):
        length = int(self.headers["content-length"])
        model, raw = self.server.model, self.rfile.read(length)
        if len(raw) < length:  # The client was killed while sending, which is not a malformed request.
            return
        if not self._is_authorised():
            return
        if self.path not in APIS:
            self._json(200, model.posts[self.path]) if self.path in model.posts else self._fail(Fail(404, "Not found"))
            return
        started = time.perf_counter()
        seen, step = model.reply_to(APIS[self.path], raw, {name.lower(): value for name, value in self.headers.items()})
        self._fail(step) if isinstance(step, Fail) else self._stream(seen, step, started)

    def _is_authorised(self):
        key = self.server.model.key
        given = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if key and given != key:
            self._fail(Fail(401, f"Incorrect API key provided: {given}", "authentication_error"))
        return not key or given == key

    def _stream(self, seen, say, started):
        model = self.server.model
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        pending, is_first = "", True
        for event in streams.STREAMS[seen.api](say, seen.body["model"], model.usage(seen, say)):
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
        data = text.encode()
        if self._headers_buffer:  # Not earlier, or the client would be at work during `seconds_busy`.
            self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data) + then)

    def _fail(self, fail):
        self._json(fail.status, {"type": "error", "error": {"type": fail.kind, "message": fail.message}}, fail.headers)

    def _json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-type": "application/json", "content-length": len(data), **(headers or {})}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)
