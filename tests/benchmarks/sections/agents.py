"""The hook beside a bare interpreter, the MCP handshake beside the SDK's import, `consolidate`."""

import itertools
import subprocess
import sys
import time

from tests.benchmarks.harness.timing import Samples, run
from tests.support.hooks import HostSession
from tests.support.serving import start_stdio_client

SIZES = (10_000,)
EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
_PROJECT = "project-3"
_EXCHANGES = 11
_TRANSCRIPT_BYTES = 1_000_000
_SDK = "import mcp.server.lowlevel, mcp.server.stdio; print(flush=True)"


def measure(workspace, size):
    samples, numbers = Samples(), itertools.count()

    def make_text(length):
        return workspace.corpus.make_passage(next(numbers), length, edition=1)

    with workspace.open_vault(size) as vault:
        _time_hooks(samples, vault, _make_prompts(workspace, size), make_text)
        for _ in range(5):
            _time_handshake(samples, vault)
        for _ in range(3):
            session = HostSession(vault, real_timeouts=True)
            session.transcript.write_text("")
            while session.transcript.stat().st_size < _TRANSCRIPT_BYTES:
                _record_exchange(session, make_text(100), make_text)
            samples.time(
                "`consolidate` 1 MB", "time", vault.run_cli, "consolidate", session.transcript
            )
            assert session.read_turns()
    return samples.compute_medians()


def _make_prompts(workspace, size):
    """Each quotes a note of the project, so that the hook has something to inject."""
    notes = [
        text for text in workspace.load_notes(size).values() if f"project: {_PROJECT}\n" in text
    ]
    return [text.partition("\n# ")[2][:100] for text in notes[:_EXCHANGES]]


def _time_hooks(samples, vault, prompts, text):
    session, injected = HostSession(vault, project=_PROJECT, real_timeouts=True), set()
    for prompt, event in itertools.product(prompts, EVENTS):
        if event == "Stop":
            _record_exchange(session, prompt, text)
        vault.wait_until_idle()
        samples.time("bare interpreter", "time", run, sys.executable, "-c", "")
        fields = {"prompt": prompt} if event == "UserPromptSubmit" else {}
        if samples.time(f"hook, {event}", "time", session.send_event, event, **fields):
            injected.add(event)
    assert "UserPromptSubmit" in injected and session.read_turns(), "the hook has failed"


def _time_handshake(samples, vault):
    """Neither time includes the interpreter's exit."""
    start_time = time.perf_counter()
    with start_stdio_client(vault.root):
        samples.add("MCP handshake", "time", time.perf_counter() - start_time)
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", _SDK], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        samples.add("import of the MCP SDK", "time", time.perf_counter() - start_time)


def _record_exchange(session, prompt, text):
    session.append_record("user", prompt)
    for length in (200, 2000, 5000):
        session.append_tool_call("Bash", {"command": "cat notes.md"}, text(length))
    session.append_record("assistant", text(500))
