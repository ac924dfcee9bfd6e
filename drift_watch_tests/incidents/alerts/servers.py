"""An HTTP and an SMTP server on loopback, that keep what they are sent."""

import json
import socket
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


class Inbox:
    def __init__(self):
        self.slack, self.pager, self.mail = [], [], []
        self.status, self.requests = 200, 0
        self.received, self.failing = [], set()  # every body; the requests to fail, from 1

    @property
    def open_alerts(self):
        """As PagerDuty keeps them: one for each key, until it is resolved."""
        last = {e["dedup_key"]: e for e in self.pager if e["event_action"] != "acknowledge"}
        return {key for key, event in last.items() if event["event_action"] == "trigger"}

    async def handle_DATA(self, server, session, envelope):
        if self.status != 200:
            return "451 Try again later"
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def is_over_a_limit(body):
    if "blocks" not in body:
        sizes = (len(json.dumps(body)), len(body["payload"]["summary"]), len(body["dedup_key"]))
        return any(size > most for size, most in zip(sizes, (512_000, 1024, 255), strict=True))
    blocks = body["blocks"]
    texts = [t for b in blocks for t in (b["text"]["text"], b.get("accessory", {}).get("url", "-"))]
    is_too_much = len(blocks) > 50 or len(json.dumps(blocks)) > 13_000
    return is_too_much or not all(0 < len(text) <= 3000 for text in texts)


@contextmanager
def serving(monkeypatch, tls=None):
    inbox = Inbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            inbox.requests += 1
            inbox.received.append(body)
            status = 503 if inbox.requests in inbox.failing else inbox.status
            status = 400 if is_over_a_limit(body) else status
            if status == 200:
                getattr(inbox, self.path.split("/")[1]).append(body)
            self.send_response(status)
            self.send_header("Retry-After", "120")
            self.send_header("Location", self.path)
            self.end_headers()

        def log_message(self, *_): ...

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    smtp = Controller(inbox, hostname="127.0.0.1", port=port)
    smtp.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.socket = tls.wrap_socket(http.socket, server_side=True) if tls else http.socket
        address = f"{'https' if tls else 'http'}://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, daemon=True).start()
        for name in ("slack", "pager"):
            monkeypatch.setenv(name.upper(), f"{address}/{name}/s3cret")
        monkeypatch.setenv("PAGER_KEY", "s3cret-key")
        monkeypatch.setenv("DRIFT_WATCH_SMTP_URL", f"smtp://127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield inbox
        http.shutdown()
    smtp.stop()
