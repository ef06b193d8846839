from pathlib import Path

import pytest

from vaultfs.agents.hosts.confined_launch import prepare_confined_launch
from vaultfs.core.errors import InvalidInput


@pytest.mark.parametrize("arguments", ["", "exec hello", "-s workspace-write", "-- --yolo"])
def test_codex_with_sandbox_is_refused(own_sandbox, arguments):
    with pytest.raises(InvalidInput, match="--sandbox danger-full-access"):
        prepare_confined_launch(["/bin/codex", *arguments.split()])


@pytest.mark.parametrize(
    "arguments",
    [
        "--yolo",
        "exec -s danger-full-access hello",
        "--sandbox=danger-full-access",
        '-c sandbox_mode="danger-full-access"',
    ],
)
def test_codex_without_sandbox_gets_no_daemon_once(own_sandbox, arguments):
    expected = ["codex", "--no-daemon", *arguments.split()]
    assert prepare_confined_launch(["codex", *arguments.split()]) == expected
    assert prepare_confined_launch(expected) == expected


def test_codex_option_overrides_configured_sandbox_mode(own_sandbox):
    assert prepare_confined_launch(["codex", "login"]) == ["codex", "login"]
    (Path.home() / ".codex/config.toml").write_text('sandbox_mode = "danger-full-access"\n')
    assert prepare_confined_launch(["codex"]) == ["codex", "--no-daemon"]
    with pytest.raises(InvalidInput):
        prepare_confined_launch(["codex", "--sandbox", "read-only"])


def test_claude_settings_are_created_but_never_replaced(own_sandbox):
    settings = Path.home() / ".claude.json"
    assert prepare_confined_launch(["claude"]) == ["claude"]
    assert settings.read_text() == "{}\n" and (Path.home() / ".claude").is_dir()
    settings.write_text('{"a": 1}')
    prepare_confined_launch(["claude"])
    assert settings.read_text() == '{"a": 1}'
