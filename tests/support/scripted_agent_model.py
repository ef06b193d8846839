"""A loopback model server that replays scripted steps in the streaming API of each host."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_ids = count(1)


class ScriptedAgentModel(ThreadingHTTPServer):
    """Each step is a reply text, or a tool's name and its arguments."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = []
        self.requests = []  # the main conversation's requests, as JSON text
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def set_steps(self, steps):
        self.steps, self.requests = list(steps), []

    def pop_step(self, request):
        if not request.get("tools") or not self.steps:  # an auxiliary request, such as a title
            return "ok"
        self.requests.append(json.dumps(request, ensure_ascii=False))
        return self.steps.pop(0)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Gemini's path has the model's name before a colon.
        api = _APIS.get(self.path.partition("?")[0].rpartition(":")[2])
        if not api:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(self.server.pop_step(request), f"scripted_{next(_ids)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _stream_anthropic_messages(step, name):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": name, "type": "message", "role": "assistant", "model": "scripted"}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _stream_openai_responses(step, name):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "id": name, "role": "assistant", "content": content}
    else:
        namespace, _, tool = step[0].rpartition(".")
        item = {"type": "function_call", "call_id": name, "name": tool}
        item |= {"arguments": json.dumps(step[1]), "namespace": namespace or None}
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name}}


def _stream_openai_chat(step, name):
    if isinstance(step, str):
        delta, reason = {"content": step}, "stop"
    else:
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": name, "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": name, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


def _stream_gemini_content(step, name):
    if isinstance(step, str):
        part = {"text": step}
    else:
        part = {"functionCall": {"name": step[0], "args": step[1]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"responseId": name, "candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}


_APIS = {
    "streamGenerateContent": _stream_gemini_content,
    "/v1/messages": _stream_anthropic_messages,
    "/v1/responses": _stream_openai_responses,
    "/v1/chat/completions": _stream_openai_chat,
}
