"""`sync init`, `clone` and single rounds: two daemons, and a phone with only git."""

import json
import os
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from indexer.note.generated import PAGES
from tests.support.computer import Computer
from tests.support.git_server import GitServer
from tests.support.mounting import mount_vault
from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.core.errors import Conflict, Unavailable
from vaultfs.protocol.operations.daemon import Doctor, Status
from vaultfs.protocol.operations.forget import ConfirmForget, Intent, PreviewForget
from vaultfs.protocol.operations.notes import AppendJournal, Store
from vaultfs.protocol.operations.redaction import Reveal
from vaultfs.protocol.operations.sync import ConfirmSyncDeletions, GetSyncStatus, StartSync
from vaultfs.redact.keyring import Key, Keyring
from vaultfs.sync.key_bundle import BUNDLE_PATH, KeyBundle, encrypt_bundle

PASSPHRASE = "correct horse 电池"
NEVER = 86_400


@pytest.fixture(scope="module")
def setup(sandbox):
    first, second, phone = (Computer(sandbox / name) for name in ("first", "second", "phone"))
    token = make_fake_token()
    first.write("Adopted.md", f"Deploy with {token}\n\nSecond paragraph\n")
    first.run_cli("init", first.root)
    first.configure_sync(NEVER, NEVER)
    first.run_cli("config", "set", "redaction.keywords", "Nightjar")
    first.run_cli("config", "set", "agents.read_only", "Reference")
    with GitServer(sandbox / "server") as server:
        first.run_cli("sync", "init", server.url, "--passphrase-stdin", input=f"{PASSPHRASE}\r\n")
        arguments = "clone", server.url, second.root, "--passphrase-stdin"
        clone_output = second.run_cli(*arguments, input=PASSPHRASE).stdout
        assert f"`vaultfs mount {second.root} MOUNTPOINT`" in clone_output
        for name in ("quiet", "interval"):
            second.run_cli("config", "set", f"sync.{name}", NEVER)
        phone.run_git("clone", server.url, "vault")
        yield SimpleNamespace(first=first, second=second, phone=phone, server=server, token=token)
    assert "Traceback" not in first.read_log() + second.read_log()


@pytest.fixture
def first(setup):
    exchange_changes(setup.first, setup.second)
    return setup.first


@pytest.fixture
def second(setup, first):
    return setup.second


@pytest.fixture
def phone(setup, first):
    setup.phone.run_git("pull", "--no-rebase")
    return setup.phone


def exchange_changes(first, second):
    """Returns the conflict copies that the rounds created."""
    return [path for computer in (first, second, first) for path in computer.sync().conflicts]


def share_files(first, second, files):
    for path, content in files.items():
        first.write(path, content)
    first.sync()
    second.sync()


def assert_blocked(computer, reason):
    with pytest.raises(Conflict, match=reason):
        computer.sync()
    assert reason in computer.call(GetSyncStatus()).waiting


def test_clone_restores_notes_sealed_values_and_settings(setup, first, second):
    assert "Reference" in second.run_cli("config", "get", "agents.read_only").stdout
    assert setup.token in second.call(Reveal("Adopted.md")).text
    assert "Nightjar" not in second.read(second.call(Store(content="Project Nightjar")).path)
    second.sync()
    objects = setup.server.read_all_objects()
    key = json.loads(first.run_cli("key", "export").stdout)["keys"][0]
    for secret in (setup.token, "Nightjar", key["hash_key"], key["public_key"], key["private_key"]):
        assert secret.encode() not in objects
    assert second.run_git("status", "--porcelain", "--branch").stdout.startswith(
        "## main...origin/main\n"
    )


def test_replaced_key_file_does_not_change_the_policy(first, phone):
    settings = first.run_cli("config", "get", "redaction").stdout
    bundle = KeyBundle(Keyring(keys=(Key.generate(),)), {"kinds": []})
    original = phone.read(BUNDLE_PATH)
    phone.write(BUNDLE_PATH, encrypt_bundle(bundle, PASSPHRASE))
    phone.push_all()
    first.sync()
    assert first.read(BUNDLE_PATH) != original
    assert first.run_cli("config", "get", "redaction").stdout == settings
    assert len(json.loads(first.run_cli("key", "--json").stdout)["keys"]) == 1
    first.write(BUNDLE_PATH, original)
    first.sync()


def test_clone_with_wrong_passphrase_leaves_nothing(setup, sandbox):
    third = Computer(sandbox / "third")
    arguments = "clone", setup.server.url, third.root
    result = third.run_cli(*arguments, "--passphrase-stdin", input="guess", check=False)
    assert (result.returncode, result.stderr) == (5, "vaultfs: wrong passphrase\n")
    assert "--passphrase-stdin" in third.run_cli(*arguments, check=False).stderr
    assert not third.root.exists()


def test_adopted_note_is_committed_masked_and_still_merges(setup, first, second):
    assert setup.token in first.read("Adopted.md")
    assert first.sync().committed == 0
    first.write("Adopted.md", first.read("Adopted.md") + "From the first\n")
    second.write("Adopted.md", "From the second\n\n" + second.read("Adopted.md"))
    assert exchange_changes(first, second) == []
    assert first.read("Adopted.md") == second.read("Adopted.md")
    assert first.read("Adopted.md").count("From the") == 2
    assert setup.token in first.call(Reveal("Adopted.md")).text
    assert setup.token.encode() not in setup.server.read_all_objects()


def test_file_with_a_value_in_its_name_is_skipped(setup, first):
    token = make_fake_token()
    first.write(f"{token}/Note.md", "Text\n")
    ((path, reason),) = first.sync().skipped.items()
    assert token not in path and "rename it" in reason
    assert token.encode() not in setup.server.read_all_objects()
    shutil.rmtree(first.root / token)


def test_concurrent_changes_lose_no_line(first, second):
    lines = "".join(f"line {number}\n" for number in range(10))
    names = ("Separate.md", "Overlap.md", "Deleted.md", "Renamed.md")
    share_files(first, second, {name: lines.replace("line", name[:3]) for name in names})
    first.write("Separate.md", first.read("Separate.md").replace("Sep 1", "first"))
    second.write("Separate.md", second.read("Separate.md").replace("Sep 8", "second"))
    (first.root / "Deleted.md").unlink()
    (first.root / "Renamed.md").rename(first.root / '改名 "new".md')
    for name in ("Deleted.md", "Renamed.md"):
        second.write(name, second.read(name) + "second\n")
    for computer, name in ((first, "first"), (second, "second")):
        computer.write("Overlap.md", computer.read("Overlap.md").replace("Ove 5", name))
        computer.write("image.png", b"\x89PNG\r\n\x1a\n\0" + name.encode())
        computer.write("Clash" if computer is first else "Clash/Inner.md", name)
    clash, overlap, image = sorted(exchange_changes(first, second))
    assert {"first", "second"} < set(first.read("Separate.md").split())
    assert "second" in first.read("Overlap.md") and "first" in first.read(overlap)
    versions = json.loads(first.run_cli("history", "Separate.md", "--json").stdout)["versions"]
    assert versions[0]["writer"] == "git"
    overwritten = first.run_cli("show", "Separate.md", "--version", versions[1]["version"]).stdout
    assert "first" in overwritten and "second" not in overwritten
    assert first.read("Deleted.md").endswith("second\n")
    assert first.read('改名 "new".md').endswith("second\n")
    assert not (first.root / "Renamed.md").exists()
    assert (first.root / image).read_bytes().endswith(b"first")
    assert (first.read(clash), first.read("Clash/Inner.md")) == ("first", "second")
    assert first.read_files() == second.read_files()


def test_journal_pages_and_workspace_files_cause_no_conflict(setup, first, second):
    for computer, name in ((first, "Alpha"), (second, "Beta")):
        journal = computer.call(AppendJournal(f"Met {name}", date="2027-01-05")).path
        computer.call(Store(content=name, project=name))
        computer.write(".obsidian/workspace.json", name)
        computer.write(".obsidian/plugins/chat/data.json", name)
        computer.write(".obsidian/plugins/chat/main.js", "code")
        computer.wait()
    assert exchange_changes(first, second) == []
    assert first.read(journal) == "# 2027-01-05\n\n- Met Beta\n- Met Alpha\n"
    first.wait()
    for page in PAGES:
        assert [first.read(page).count(f"|{name}]]") for name in ("Alpha", "Beta")] == [1, 1]
    synced = {path for path in setup.server.list_files() if "workspace" in path or "chat" in path}
    assert synced == {".obsidian/plugins/chat/main.js"}
    for computer in (first, second):
        (computer.root / ".obsidian/workspace.json").unlink()
        (computer.root / ".obsidian/plugins/chat/data.json").unlink()


def test_tracked_plugin_settings_are_neither_committed_nor_overwritten(setup, first, phone):
    path = ".obsidian/plugins/tracked/data.json"
    phone.write(path, "from the phone")
    phone.push_all()
    first.sync()
    assert first.read(path) == "from the phone"
    first.write(path, "local setting")
    phone.run_git("pull", "--no-rebase")
    phone.write(path, "from the phone again")
    phone.push_all()
    first.sync()
    assert first.read(path) == "local setting"
    assert b"local setting" not in setup.server.read_all_objects()
    first.run_git("checkout", path)


def test_value_from_a_phone_is_stored_unchanged_and_masked(first, phone):
    token = make_fake_token()
    phone.write("Phone.md", f"Key {token}\n")
    phone.write("run.sh", "true\n")
    (phone.root / "run.sh").chmod(0o755)
    (phone.root / "Link.md").symlink_to("Phone.md")
    phone.push_all()
    with patch.dict(os.environ, first.env), mount_vault(first) as mount:
        assert first.sync().received == 3
        assert token not in (mount / "Link.md").read_text()
    assert token in first.read("Phone.md") and os.access(first.root / "run.sh", os.X_OK)
    assert first.run_git("status", "--porcelain", "Phone.md", "run.sh", "Link.md").stdout == ""


def test_stale_save_on_the_mount_keeps_the_received_edit(first, second):
    share_files(first, second, {"Open.md": "one\n\ntwo\n\nthree\n"})
    with patch.dict(os.environ, first.env), mount_vault(first) as mount:
        text = (mount / "Open.md").read_text()
        share_files(second, first, {"Open.md": text.replace("one", "second")})
        (mount / "Open.md").write_text(text.replace("three", "first"))
        first.wait()
    assert exchange_changes(first, second) == []
    assert second.read("Open.md") == "second\n\ntwo\n\nfirst\n"


def test_private_files_survive_deletion_and_ignore_rules(setup, first, second, phone):
    shutil.rmtree(phone.root / ".vaultfs")
    phone.write(".gitignore", ".vaultfs/\n")
    phone.push_all()
    token = make_fake_token()
    first.sync()
    path = first.call(Store(content=f"New key {token}", title="New key")).path
    exchange_changes(first, second)
    assert setup.token in second.call(Reveal("Adopted.md")).text
    assert token in second.call(Reveal(path)).text
    assert ".vaultfs/vault.json" in setup.server.list_files()
    (first.root / ".gitignore").unlink()


def test_sync_waits_for_the_users_git_state(setup, first):
    first.write("Staged.md", "Text\n")
    first.run_git("add", "Staged.md")
    assert_blocked(first, "staged changes")
    assert first.run_git("diff", "--cached", "--name-only").stdout == "Staged.md\n"
    first.run_git("switch", "-c", "draft")
    first.run_git("commit", "-m", "My own message")
    assert_blocked(first, "branch draft is checked out")
    first.run_git(
        "-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-i", "--autostash", "main"
    )
    assert_blocked(first, "rebase is in progress")
    first.run_git("rebase", "--continue")
    first.run_git("switch", "main")
    first.run_git("merge", "draft")
    first.run_git("pack-refs", "--all")
    first.write(".git/index.lock", "")
    first.write("Later.md", "Text\n")
    assert_blocked(first, "index.lock")
    (first.root / ".git/index.lock").unlink()
    assert first.sync().pushed
    assert b"My own message" in setup.server.run_git("log", "main")


def test_repository_config_and_hooks_are_not_used(setup, first, second, sandbox):
    config, trace = (first.root / ".git/config").read_bytes(), sandbox / "command-ran"
    decoy = sandbox / "decoy.git"
    first.run_git("init", "--bare", decoy)
    for name, value in {
        "core.fsmonitor": f"touch {trace}",
        "core.gitProxy": f"touch {trace}",
        "core.alternateRefsCommand": f"touch {trace}",
        "remote.origin.url": decoy,
        f"url.{decoy}.insteadOf": setup.server.url,
    }.items():
        first.run_git("config", name, value)
    for hook in ("pre-commit", "pre-push", "reference-transaction", "post-index-change"):
        first.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {trace}\n")
        (first.root / ".git/hooks" / hook).chmod(0o755)
    first.write("Guarded.md", "Text\n")
    second.write("Other.md", "Text\n")
    exchange_changes(second, first)
    assert second.read("Guarded.md") == first.read("Other.md")
    assert not trace.exists() and not any((decoy / "refs/heads").iterdir())
    first.write(".git/config", config)
    shutil.rmtree(first.root / ".git/hooks")


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("Private/.gitattributes", "* filter=git-crypt\n", "git filter git-crypt"),
        (".git/objects/info/alternates", "../../elsewhere\n", "another directory"),
    ],
)
def test_unsupported_repository_blocks_sync(first, path, content, reason):
    first.write(path, content)
    assert_blocked(first, reason)
    (first.root / path).unlink()


def test_mass_deletion_needs_confirmation_on_each_machine(first, second):
    share_files(first, second, {f"Many/{number}.md": f"Note {number}\n" for number in range(30)})
    (first.root / "Many").rename(first.root / "Moved")
    exchange_changes(first, second)
    assert not (second.root / "Many").exists()
    shutil.rmtree(first.root / "Moved")
    assert_blocked(first, "this machine has deleted or emptied 30 of")
    first.run_cli("sync", "--allow-deletions")
    assert_blocked(second, "the remote has deleted or emptied 30 of")
    assert len(list(second.root.glob("Moved/*"))) == 30
    second.call(ConfirmSyncDeletions())
    assert not (second.root / "Moved").exists()


def test_forget_wins_over_a_concurrent_edit_and_keeps_its_new_line(first, second):
    token = make_fake_token()
    path = first.call(Store(content=f"The quokka deal uses {token}", title="Deal")).path
    exchange_changes(first, second)
    sealed_before = set(second.root.glob(".vaultfs/sealed/*"))
    second.write(path, second.read(path) + "\nAn unrelated thought\n")
    preview = first.call(PreviewForget(Intent(note=(path,))))
    assert any("every committed version" in line for line in preview.unreachable)
    first.call(ConfirmForget(preview.plan))
    exchange_changes(first, second)
    for computer in (first, second):
        computer.wait()
        assert computer.find_traces("quokka") == []
        assert computer.read(path).strip() == "An unrelated thought"
    assert sealed_before - set(second.root.glob(".vaultfs/sealed/*"))


@pytest.mark.parametrize("forget_syncs_first", [True, False])
def test_forget_removes_the_text_from_a_concurrent_edit(first, second, forget_syncs_first):
    word = f"numbat{forget_syncs_first}".lower()
    paths = [f"{directory}/Day {forget_syncs_first}.md" for directory in ("journal", "work")]
    for path in paths:
        first.write(path, f"Agenda\nThe {word} deal\nEnd\n")
    exchange_changes(first, second)
    for path in paths:
        second.write(path, f"Agenda\nThe {word} deal is signed\nEnd\nA new line\n")
    first.call(ConfirmForget(first.call(PreviewForget(Intent(text=word))).plan))
    exchange_changes(*((first, second) if forget_syncs_first else (second, first)))
    for computer in (first, second):
        computer.wait()
        assert computer.find_traces(word) == []
        assert [computer.read(path) for path in paths] == ["Agenda\nEnd\nA new line\n"] * 2
        preview = computer.call(PreviewForget(Intent(text=word)))
        assert preview.versions == 0


@pytest.mark.parametrize("token_count", [2, 20], ids=["files", "pack"])
@pytest.mark.parametrize("forget_syncs_first", [True, False])
def test_forget_keeps_a_value_that_a_concurrent_note_refers_to(
    first, second, token_count, forget_syncs_first
):
    kept, *erased = tokens = [make_fake_token() for _ in range(token_count)]
    path = first.call(Store(content="\n".join(tokens), title=f"Keys {forget_syncs_first}")).path
    exchange_changes(first, second)
    erased_placeholder = first.read(path).split()[-1]
    new_path = second.call(Store(content=f"Mine is {kept}")).path
    first.call(ConfirmForget(first.call(PreviewForget(Intent(note=(path,)))).plan))
    (first if forget_syncs_first else second).sync()
    for _ in range(2):  # the second round commits the value that the first one kept
        exchange_changes(first, second)
    for computer in (first, second):
        computer.wait()
        assert kept in computer.call(Reveal(new_path)).text
        computer.write("Probe.md", erased_placeholder)
        assert erased[-1] not in computer.call(Reveal("Probe.md")).text
        (computer.root / "Probe.md").unlink()


def test_rewritten_remote_history_is_not_restored(setup, first, second):
    first.write("Purged.md", "Text\n")
    first.sync()
    setup.server.run_git("update-ref", "refs/heads/main", "main~")
    assert_blocked(first, "history was rewritten")
    assert "Purged.md" not in setup.server.list_files()
    first.call(StartSync(setup.server.url))
    assert "Purged.md" in setup.server.list_files()


def test_init_refuses_the_remote_of_another_vault(setup, sandbox):
    other = Computer(sandbox / "other")
    other.run_cli("init", other.root)
    result = other.run_cli("sync", "init", setup.server.url, check=False)
    assert result.returncode == 4 and "another vault" in result.stderr
    assert not other.call(GetSyncStatus()).enabled
    other.run_cli("stop")


def test_outage_is_reported_and_automatic_rounds_recover(setup, first, second):
    setup.server.stop()
    first.write("Offline.md", "Text\n")
    with pytest.raises(Unavailable):
        first.sync()
    status = first.call(Status()).sync
    assert status.unpushed and status.last_success and "git fetch failed" in status.last_error
    assert [check.ok for check in first.call(Doctor()).checks if check.subject == "sync"] == [False]
    assert "commits to push" in first.run_cli("sync", "status").stdout
    for computer in (first, second):
        computer.configure_sync(0.1, 0.3)
    setup.server.start()
    wait_until((second.root / "Offline.md").exists)
    wait_until(lambda: first.call(GetSyncStatus()).last_error is None)

    assert first.run_cli("sync", "stop").stdout == "stopped\n"
    assert first.run_cli("sync", check=False).returncode == 3
