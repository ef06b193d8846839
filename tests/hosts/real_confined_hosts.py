"""Runs the real Claude Code and Codex under `confine`. `scripts/test-hosts` runs this."""

import shutil

import pytest

from tests.support.host_harness import RECALL_TOOLS, open_harness
from tests.support.sandbox import SandboxVault
from tests.support.secrets import make_fake_token

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def harness(sandbox):
    """The default layout: the vault and vaultfs's own files are under HOME, which is immutable."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("VAULTFS_HOME")
        with open_harness(sandbox, SandboxVault(sandbox / "home/vault")) as harness:
            yield harness


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_confined_host_uses_mount_mcp_and_hooks_but_not_vault_directory(harness, host):
    (harness.mount / "harbour.md").write_text("The harbour crane is called Old Reliable.\n")
    harness.vault.run_cli("store", "--type", "preference", "Always indent with tabs.")
    token, file, prompt = make_fake_token(), harness.mount / f"{host}.md", f"{host}?"
    command = f"cat {harness.vault.root}/harbour.md"
    if host == "codex":
        arguments = ["--sandbox", "danger-full-access", "exec", "--dangerously-bypass-hook-trust"]
        arguments, read_step = [*arguments, prompt], ("exec_command", {"cmd": command})
    else:
        arguments = [*harness.build_arguments(host, prompt), "Bash", "--add-dir", harness.home]
        read_step = "Bash", {"command": command}
    steps = [
        read_step,
        (RECALL_TOOLS[host], {"query": "harbour crane"}),
        harness.make_write_step(host, file, f"Deploy with {token}"),
        "Saved it.",
    ]
    requests = harness.run_script(host, arguments, steps, confined=True)

    assert "Always indent with tabs" in requests[0]
    assert "harbour.md: Permission denied" in requests[1] and "Old Reliable" not in requests[1]
    assert "Old Reliable" in requests[2]
    assert f"{file} was saved, with placeholders" in requests[3]
    assert file.read_text().startswith("Deploy with REDACTED-")
    roles = [turn.role for turn in harness.read_turns(prompt)]
    assert roles == ["user", "tool", "tool", "tool", "assistant"]


def test_codex_with_its_own_sandbox_is_refused(harness):
    harness.model.set_steps(["Hello."])
    process = harness.run_program("codex", "exec", "Hello", confined=True)
    assert process.returncode and "--sandbox danger-full-access" in process.stderr
    assert not harness.model.requests


def test_claude_code_stores_its_settings_on_first_run(harness):
    settings = harness.home / ".claude.json"
    settings.unlink()
    shutil.rmtree(harness.home / ".claude")
    try:
        harness.run_script("claude", ["-p", "Hello"], ["Hello again."], confined=True)
        assert "firstStartTime" in settings.read_text()
        assert list(harness.home.glob(".claude/projects/*/*.jsonl"))
    finally:
        harness.vault.run_cli("agent", "add", "claude")
