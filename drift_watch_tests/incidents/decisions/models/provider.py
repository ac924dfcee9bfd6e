"""A server on loopback that speaks the wire formats of four of pydantic-ai's providers."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-s3cret-key"
MODELS = ["system-one:mock", "openai-chat:mock", "openai:mock", "anthropic:mock"]
HANG, REFUSAL = object(), object()


@dataclass
class Status:
    code: int
    retry_after: float | None = None


@dataclass
class Provider:
    """A reply is an answer, a Status, raw bytes, HANG, REFUSAL, or a function of the request."""

    replies: list = field(default_factory=list)  # in turn; the last one stays
    requests: list = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request) if callable(reply) else reply


def data_in(request):
    """The slice, from where the provider's format has the user's one message."""
    if "state" in request:
        return json.loads(request["state"])
    [message] = [m for m in request.get("messages") or request["input"] if m["role"] == "user"]
    content = message["content"]
    return json.loads(content if isinstance(content, str) else content[0]["text"])


def _arguments(answer):
    key = "choice" if isinstance(answer, str) else "probability"
    return answer if isinstance(answer, dict) else {key: answer}


def _system_one(answer):
    if isinstance(answer, str):
        odds = {name: float(name == answer) for name in ("unexplained", "explained", "no_pattern")}
        given = {
            "choice": {"type": "choice", "choice": answer, "confidence": 1, "probabilities": odds}
        }
    else:
        given = {"probability": {"type": "noul", "noul": answer}}
    return {"model": "mock", "answers": given, "usage": {"input_tokens": 11, "output_tokens": 3}}


def _chat(answer):
    if answer is REFUSAL:
        message = {"content": None, "refusal": "I cannot help with that."}
    else:
        function = {"name": "final_result", "arguments": json.dumps(_arguments(answer))}
        message = {"tool_calls": [{"id": "c", "type": "function", "function": function}]}
    return {
        "id": "r",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [
            {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        ],
        "usage": {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14},
    }


def _responses(answer):
    call = {"type": "function_call", "call_id": "c", "name": "final_result"}
    return {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "mock",
        "status": "completed",
        "output": [call | {"arguments": json.dumps(_arguments(answer))}],
        "usage": {"input_tokens": 11, "output_tokens": 3, "total_tokens": 14},
    }


def _messages(answer):
    block = {"type": "tool_use", "id": "c", "name": "final_result", "input": _arguments(answer)}
    return {
        "id": "r",
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [block],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 11, "output_tokens": 3},
    }


_FORMATS = {
    "/v1/systemone": _system_one,
    "/v1/chat/completions": _chat,
    "/v1/responses": _responses,
    "/v1/messages": _messages,
}


@contextmanager
def serving(monkeypatch):
    provider = Provider()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = provider.reply_to(request)
            if reply is HANG:
                provider.closing.wait()
            elif isinstance(reply, Status):  # as some services do, it repeats the key
                self._send(reply, {"error": {"message": f"No good: {KEY}"}})
            else:
                written = _FORMATS[self.path.partition("?")[0]]
                self._send(Status(200), reply if isinstance(reply, bytes) else written(reply))

        def _send(self, status, body):
            self.send_response(status.code)
            self.send_header("Content-Type", "application/json")
            if status.retry_after is not None:
                self.send_header("Retry-After", str(status.retry_after))
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        for name, path in (("SYSTEM_ONE", ""), ("OPENAI", "/v1"), ("ANTHROPIC", "")):
            monkeypatch.setenv(f"{name}_BASE_URL", address + path)
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield provider
        provider.closing.set()
        http.shutdown()
