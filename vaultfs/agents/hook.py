"""`vaultfs-hook HOST [--vault VAULT]`: handles one hook event, read from standard input.

It prints the context to inject, if any, and always exits 0. A child process does the work, so the
host waits no longer than the event's timeout, and a capture completes after the host has exited. It
runs for every prompt, so it imports only the standard library.
"""

import gc
import json
import os
import select
import sys
import time
from typing import Any, NoReturn

# How long each event may block the host. Only a daemon that is starting takes this long.
TIMEOUT_SECONDS = {
    "SessionStart": 4.0,
    "UserPromptSubmit": 3.0,
    "PostToolUse": 1.0,
    "Stop": 2.0,
    "PreCompact": 2.0,
    "SessionEnd": 0.5,
}
# The events that Gemini CLI names differently, by their names in `TIMEOUT_SECONDS`.
GEMINI_EVENT_NAMES = {
    "UserPromptSubmit": "BeforeAgent",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
    "PreCompact": "PreCompress",
}
HOSTS = ("claude", "codex", "copilot", "gemini", "qwen")
_INPUT_TIMEOUT_SECONDS = 2.0
_USAGE = f"usage: vaultfs-hook {'|'.join(HOSTS)} [--vault VAULT] < EVENT.json\n"


def main() -> NoReturn:
    gc.disable()  # the process is too short-lived to need it
    try:
        match sys.argv[1:]:
            case [host] if host in HOSTS:
                _run_hook(host, None)
            case [host, "--vault", vault] if host in HOSTS:
                _run_hook(host, vault)
            case _:
                os.write(2, _USAGE.encode())
    finally:
        os._exit(0)  # hosts treat any other exit code as an error, or block the action


def _run_hook(host: str, vault: str | None) -> None:
    event = json.loads(
        _read_until(0, time.time() + _INPUT_TIMEOUT_SECONDS)[0].decode("utf-8-sig", "replace")
    )
    name = event["hook_event_name"]
    if host == "gemini":
        name = next((key for key, value in GEMINI_EVENT_NAMES.items() if value == name), name)
    deadline = time.time() + TIMEOUT_SECONDS[name]
    read_fd, write_fd = os.pipe()
    if not (child_pid := os.fork()):
        os.close(read_fd)
        _detach_process(keep_fd=write_fd)
        _handle_event(host, vault, name, event, deadline, write_fd)
        return
    os.close(write_fd)
    output, is_eof = _read_until(read_fd, deadline)
    if output.endswith(b"\n"):
        os.write(1, output)
    if is_eof:
        os.waitpid(child_pid, 0)


def _handle_event(
    host: str, vault: str | None, name: str, event: dict[str, Any], deadline: float, output_fd: int
) -> None:
    from vaultfs.agents.hook_event import HookEvent

    handler = HookEvent(host, vault, name, event)
    if not handler.should_handle():
        return
    try:
        if context := handler.fetch_context(deadline):
            os.write(output_fd, json.dumps(handler.build_reply(context)).encode() + b"\n")
    finally:
        handler.capture_turns()


def _read_until(fd: int, deadline: float) -> tuple[bytes, bool]:
    """Returns the bytes read before `deadline`, and whether EOF was reached."""
    chunks: list[bytes] = []
    while (timeout := deadline - time.time()) > 0 and select.select([fd], [], [], timeout)[0]:
        if not (chunk := os.read(fd, 1 << 20)):
            return b"".join(chunks), True
        chunks.append(chunk)
    return b"".join(chunks), False


def _detach_process(keep_fd: int) -> None:
    """Starts a new session and closes every inherited descriptor except `keep_fd`.

    Hosts wait until a hook's pipes are closed, and kill its process group.
    """
    os.setsid()
    null_fd = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null_fd, fd)
    os.closerange(3, keep_fd)
    os.closerange(keep_fd + 1, 256)
