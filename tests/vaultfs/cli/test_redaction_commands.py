import json
import shutil

import pytest

from tests.support.sandbox import SandboxVault, run_cli, wait_until
from tests.support.secrets import (
    make_fake_email,
    make_fake_password,
    make_fake_private_key,
    make_fake_token,
)
from tests.support.terminal import run_on_terminal
from vaultfs.core.errors import VaultError
from vaultfs.protocol.operations.notes import Delete, Show, Store
from vaultfs.protocol.operations.recall import Recall
from vaultfs.redact import placeholder


def find_placeholder(vault, path):
    return placeholder.PATTERN.search(vault.read(path).encode())[0].decode()


def get_diagnosis(vault, subject):
    return next(
        c for c in vault.run_json("doctor", check=False)["checks"] if c["subject"] == subject
    )


def test_adoption_allows_contacts_and_masks_credentials(make_vault):
    own, later, token = make_fake_email(), make_fake_email(), make_fake_token()
    original = f"Mail {own}\n\nDeploy with {token}\n"
    vault = make_vault({"a.md": original, "conf/.env": f"GITHUB_TOKEN={token}"})
    shown = vault.call(Show("a")).body
    assert own in shown and token not in shown
    assert vault.call(Store(content=f"Ask {own.upper()} or {later}")).redacted == {"email": 1}
    assert vault.run_json("status")["masked"] == 2

    listed = vault.run_cli("scan").stdout
    assert "a.md:3: token" in listed and token not in listed and vault.read("a.md") == original
    assert vault.run_json("scan", "--fix")["fixed"] == ["a.md", "conf/.env"]
    assert vault.find_traces(token) == [] and vault.run_json("status")["masked"] == 0
    assert run_on_terminal(vault, "reveal", "a") == (0, original)


def test_scan_reports_each_file_below_a_directory_with_a_value_in_its_name(shared_vault):
    token = make_fake_token()
    for path in (f"keys/{token}/a.md", f"keys/{token}/deep/b.txt", "keys/c.md"):
        shared_vault.write_file(path, "text")
    findings = shared_vault.run_json("scan", check=False)["findings"]
    shutil.rmtree(shared_vault.root / "keys")
    assert [(f["path"].rpartition("/")[2], f["line"]) for f in findings] == [
        ("a.md", 0),
        ("b.txt", 0),
    ]
    assert token not in str(findings)


def test_reveal_and_allow_need_a_terminal(shared_vault, tmp_path):
    token = make_fake_token()
    path = shared_vault.call(Store(content=token, title="Terminal")).path
    placeholder_text = find_placeholder(shared_vault, path)
    for words in (
        ["reveal", path],
        ["reveal", "--all", "--to", tmp_path],
        ["unredact"],
        ["allow", path],
        ["allow", placeholder_text],
    ):
        result = shared_vault.run_cli(*words, check=False)
        assert result.returncode == 5 and "terminal" in result.stderr and not result.stdout
    elsewhere = shutil.copy(shared_vault.root / path, tmp_path)
    assert token in run_on_terminal(shared_vault, "reveal", elsewhere)[1]


def test_allow_restores_value_and_stops_redacting_it(shared_vault):
    vault, email, token = shared_vault, make_fake_email(), make_fake_token()
    paths = [vault.call(Store(content=f"{email} {token}", title="Allow")).path for _ in range(2)]
    paths[1] = vault.call(Delete(paths[1])).trash
    assert run_on_terminal(vault, "allow", find_placeholder(vault, paths[0]))[0] == 0
    assert all(email in vault.read(path) for path in paths) and vault.find_traces(token) == []
    assert vault.call(Store(content=email, title="Later")).redacted == {}
    assert email in vault.call(Recall(query="later")).results[0].snippet


def test_reveal_all_writes_a_restored_copy(make_vault, tmp_path):
    files = {
        "a.md": f"password: {make_fake_password()}\r\n{make_fake_private_key()}".encode(),
        "deep/b.txt": f"令牌 {make_fake_token()}".encode("utf-16"),
        "p.png": b"\x89PNG\r\n\x1a\n\0" + make_fake_token().encode(),
        ".obsidian/plugins/p/data.json": json.dumps({"token": make_fake_token()}).encode(),
    }
    vault = make_vault(files)
    assert vault.run_json("scan", "--fix")["fixed"] == ["a.md", "deep/b.txt"]
    assert "outside" in run_on_terminal(vault, "reveal", "--all", "--to", vault.root / "copy")[1]
    copy = tmp_path / "copy"
    assert run_on_terminal(vault, "reveal", "--all", "--to", copy, "--with-tool-state")[0] == 0
    assert {path: (copy / path).read_bytes() for path in files} == files
    assert "not empty" in run_on_terminal(vault, "reveal", "--all", "--to", copy)[1]


def test_locked_key_seals_and_imports_on_second_machine(vault, own_sandbox, monkeypatch):
    token, backup = make_fake_token(), own_sandbox / "backup.json"
    vault.run_cli("key", "passphrase", input="芝麻 open\n芝麻 open\n")
    path = vault.call(Store(content=token, title="Key")).path
    assert run_on_terminal(vault, "reveal", path, typed="no\n") == (
        5,
        "vaultfs: wrong passphrase\n",
    )
    assert not get_diagnosis(vault, "key")["ok"]
    assert "outside" in vault.run_cli("key", "export", vault.root / "key", check=False).stderr
    assert f"backup to {backup}" in vault.run_cli("key", "export", backup).stderr
    assert get_diagnosis(vault, "key")["ok"]
    vault.run_cli("stop")

    monkeypatch.setenv("VAULTFS_HOME", str(own_sandbox / "second-machine"))
    second = SandboxVault(vault.root)
    local = make_fake_token()
    local_path = second.call(Store(content=local, title="Local")).path
    assert "1 cannot be recovered" in get_diagnosis(second, "placeholders")["detail"]
    second.run_cli("key", "import", backup)
    assert token in run_on_terminal(second, "reveal", path, typed="芝麻 open\n")[1]
    second.run_cli("key", "passphrase", "--remove", input="芝麻 open\n")
    assert local in run_on_terminal(second, "reveal", local_path)[1]
    assert not get_diagnosis(second, "key")["ok"]


def test_save_fails_if_sealing_fails(vault):
    vault.write_file(".vaultfs/sealed", "a file where the folder should be")
    with pytest.raises(VaultError):
        vault.call(Store(content=make_fake_token(), title="Lost"))
    assert not list(vault.root.rglob("*.md"))


def test_a_config_change_applies_at_once_and_purges_the_indexes(vault):
    path = vault.call(Store(content="Zanzibarx launches in May", title="Plan")).path
    vault.wait()
    vault.configure("# mine\n[Redaction]\nnames = []\n")
    vault.run_cli("config", "set", "redaction.keywords", "zanzibarx, 猎鹰")
    assert vault.home.config_file.read_text().startswith("# mine\n[Redaction]")
    assert vault.run_json("config", "get", "redaction.keywords") == ["zanzibarx", "猎鹰"]
    assert "anzibarx" not in vault.call(Recall(query="launches")).results[0].snippet
    assert vault.call(Recall(query="zanzibarx")).results == []
    vault.wait()
    wait_until(
        lambda: vault.find_traces("anzibarx") == [vault.home.config_file, vault.root / path][::-1]
    )

    assert (
        "not one of" in vault.run_cli("config", "set", "redaction.kinds", "x", check=False).stderr
    )
    vault.configure("[redaction\n")
    assert vault.call(Store(content="猎鹰", title="Damaged")).redacted == {"keyword": 1}
    assert "last good" in vault.run_json("status")["notices"][0]


def test_redact_is_a_filter_that_needs_no_vault():
    token = make_fake_token()
    original = f"令牌 {token}\r\n".encode() + b"\xff"
    output = run_cli("redact", input=original).stdout
    assert len(output) == len(original) and output.startswith("令牌 REDACTED".encode())

    lines = [json.dumps({"id": 7, "text": f"😀令牌 {token}"}), "", '{"id": "b", "text": ""}']
    output = run_cli("redact", "--jsonl", input="\ufeff" + "\r\n".join(lines)).stdout
    assert list(map(json.loads, output.splitlines())) == [
        {"id": 7, "spans": [{"start": 4, "end": 44, "category": "token"}]},
        {"id": "b", "spans": []},
    ]
    result = run_cli("redact", "--jsonl", input=token, check=False)
    assert "line 1" in result.stderr and token not in result.stderr


def test_a_value_in_a_file_name_is_redacted_and_restored_with_its_links(make_vault, tmp_path):
    vault = make_vault(template=True)
    old = vault.call(Store(content="In May", title="Zanzibarx launch"))
    vault.call(Store(content="In June", supersedes=(old.id,)))
    vault.wait()
    vault.run_cli("config", "set", "redaction.keywords", "zanzibarx")
    vault.run_cli("scan", "--fix")
    vault.wait()
    assert vault.find_traces("anzibarx") == [vault.home.config_file]
    hidden = vault.call(Show(old.id))
    assert hidden.status == "superseded"

    assert run_on_terminal(vault, "reveal", "--all", "--to", tmp_path / "copy")[0] == 0
    assert (tmp_path / "copy" / old.path).is_file()
    assert (
        run_on_terminal(
            vault, "allow", placeholder.PATTERN.search(hidden.path.encode())[0].decode()
        )[0]
        == 0
    )
    assert vault.call(Show(old.path)).status == "superseded"
    vault.run_cli("check")


def test_a_key_that_sealed_nothing_needs_no_backup(vault, own_sandbox, monkeypatch):
    vault.call(Store(content=make_fake_token(), title="Key"))
    vault.run_cli("key", "export", own_sandbox / "backup.json")
    vault.run_cli("stop")
    monkeypatch.setenv("VAULTFS_HOME", str(own_sandbox / "second-machine"))
    second = SandboxVault(vault.root)
    assert not get_diagnosis(second, "key")["ok"]
    second.run_cli("key", "import", own_sandbox / "backup.json")
    assert get_diagnosis(second, "key")["ok"]


def test_config_keeps_digit_strings_and_rejects_invalid_keys(vault):
    vault.run_cli("config", "set", "model.name", "7")
    assert vault.run_json("config", "get", "model.name") == "7"
    assert vault.run_cli("config", "unset", "redaction.keyword", check=False).returncode == 2
    assert vault.run_cli("config", "set", "redaction.exempt", "./", check=False).returncode == 2
