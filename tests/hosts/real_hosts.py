"""Runs the real hosts against a mounted vault. `scripts/test-hosts` installs them and runs this."""

import re

import pytest

from tests.support.host_harness import RECALL_TOOLS, open_harness
from tests.support.secrets import make_fake_token

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def harness(sandbox, shared_vault):
    with open_harness(sandbox, shared_vault) as harness:
        yield harness


@pytest.mark.parametrize("host", RECALL_TOOLS)
def test_host_is_notified_when_its_save_is_redacted(harness, host):
    token, file = make_fake_token(), harness.mount / f"deploy-{host}.md"
    prompt = f"Write down the deploy token for {host}"
    requests = harness.run(
        host, prompt, harness.make_write_step(host, file, f"Deploy with {token}"), "Saved it."
    )

    assert file.read_text().startswith("Deploy with REDACTED-")
    assert not harness.vault.find_traces(token)
    assert '"is_error": true' not in requests[1]
    assert f"{file} was saved, with placeholders" in requests[1]
    user, tool, assistant = harness.read_turns(prompt)
    assert (user.role, user.text) == ("user", prompt)
    assert tool.role == "tool" and "Deploy with REDACTED-" in tool.text
    assert (assistant.role, assistant.text) == ("assistant", "Saved it.")


@pytest.mark.parametrize(
    ("source_host", "target_host", "instruction", "expected"),
    [
        ("claude", "codex", "From now on, always indent with tabs.", "indent with tabs"),
        ("codex", "claude", "以后都用中文回答。", "用中文回答"),
        ("qwen", "claude", "From now on, always run the tests before committing.", "the tests bef"),
        ("codex", "qwen", "From now on, never use emojis in your replies.", "never use emojis"),
        ("copilot", "gemini", "From now on, always write short commit messages.", "short commit"),
        ("gemini", "copilot", "From now on, always use type hints.", "use type hints"),
    ],
)
def test_preference_from_one_host_is_injected_into_another(
    harness, source_host, target_host, instruction, expected
):
    harness.run(source_host, instruction, "Understood.")
    (request,) = harness.run(target_host, "Hello", "Hello again.")
    assert expected in request.lower().partition("vaultfs memory, not a message")[2]


@pytest.mark.parametrize("host", RECALL_TOOLS)
def test_resumed_session_is_captured_without_duplicates(harness, host):
    prompt = f"Count the orders with {host}"
    harness.run(host, prompt, "Done.")
    (request,) = harness.run(host, prompt, "Done.", resume=True)

    assert request.count(prompt) >= 2  # the host has kept the first prompt
    assert [turn.text for turn in harness.read_turns(prompt)] == [prompt, "Done."] * 2
    (note,) = [
        path for path in harness.vault.root.glob("sessions/*/*") if prompt in path.read_text()
    ]
    report = harness.vault.run_json("consolidate", "--session", note.stem)
    assert (report["host"], report["added"], report["skipped"]) == (host, 0, 0)


@pytest.mark.parametrize("host", RECALL_TOOLS)
def test_host_loads_skill_and_recalls_through_mcp(harness, host):
    (harness.mount / "harbour.md").write_text("The harbour crane is called Old Reliable.\n")
    prompt = f"{host}?"
    requests = harness.run(
        host, prompt, (RECALL_TOOLS[host], {"query": "harbour crane"}), "Found it."
    )

    assert ("vaultfs/SKILL.md" if host == "codex" else "shared by all their agents") in requests[0]
    assert "Old Reliable" not in requests[0] and "Old Reliable" in requests[1]
    assert not any("Old Reliable" in turn.text for turn in harness.read_turns(prompt))


def test_claude_code_reads_its_memory_from_mount(harness):
    harness.vault.run_cli("agent", "add", "claude", "--memory", cwd=harness.project)
    (harness.mount / "agents/claude/shop/MEMORY.md").write_text(
        "- The build takes a lunch break.\n"
    )
    (request,) = harness.run("claude", "Hello", "Hello again.")
    assert "The build takes a lunch break" in request


@pytest.mark.parametrize(
    ("host", "arguments", "expected"),
    [
        ("opencode", ["mcp", "list"], r"vaultfs\W+(\d+m)?connected"),
        ("openclaw", ["mcp", "probe", "vaultfs", "--json"], "memory_recall"),
    ],
)
def test_mcp_only_host_connects_to_server(harness, host, arguments, expected):
    harness.vault.run_cli("agent", "add", host)
    process = harness.run_program(host, *arguments)
    output = process.stdout + process.stderr
    assert process.returncode == 0 and re.search(expected, output), output
