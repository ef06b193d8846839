"""Large texts are redacted in a worker process, and appends change the stored file in place."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

from tests.mount.test_saving import read_sealed_values
from tests.support.forgetting import forget
from tests.support.mounting import mount_vault, sync_mount
from tests.support.sandbox import SandboxVault, kill, wait_until
from tests.support.secrets import make_fake_email, make_fake_token
from vaultfs.core.files import write_private_file
from vaultfs.protocol.operations.daemon import Doctor, Status
from vaultfs.protocol.operations.history import History, Restore, ShowVersion
from vaultfs.protocol.operations.notes import Edit, Show, Store, Update
from vaultfs.protocol.operations.redaction import Allow, Reveal
from vaultfs.protocol.operations.transfer import Export, Import

FILLER = "An ordinary line of a long log.\n" * 1500


def list_workers(vault):
    pid = vault.call(Status()).pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [
        int(c) for c in children if b"worker_process" in Path(f"/proc/{c}/cmdline").read_bytes()
    ]


@contextmanager
def pause_workers(vault, directory):
    """Stops the idle workers, so that the next job stays in progress during the block."""
    (directory / "start-worker.md").write_text(FILLER)
    vault.wait()
    pids = list_workers(vault)
    assert pids
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield pids
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def save_small_note(directory):
    (directory / "small.tmp").write_text("small")
    (directory / "small.tmp").rename(directory / "small.md")
    assert (directory / "small.md").read_text() == "small"


def append_text(path, text):
    with path.open("a") as file:
        file.write(text)


def read_versions(vault, path):
    versions = vault.call(History(path)).versions
    return [vault.call(ShowVersion(path, version.version)).text for version in versions]


@pytest.mark.parametrize("kills_worker", [False, True])
def test_small_save_proceeds_during_large_save(workdir, shared_vault, kills_worker):
    file, token = workdir.mounted / "large.md", make_fake_token()
    file.write_text("old")
    text = f"{FILLER}{token}\n"
    with ThreadPoolExecutor() as executor:
        with pause_workers(shared_vault, workdir.mounted) as pids:
            save = executor.submit(file.write_text, text)
            wait_until(lambda: file.stat().st_size == len(text))
            save_small_note(workdir.mounted)
            assert not save.done() and (workdir.stored / "large.md").read_text() == "old"
            for pid in pids if kills_worker else ():
                kill(pid)
        save.result()
    assert file.read_text().startswith(f"{FILLER}REDACTED")
    assert token.encode() in read_sealed_values(shared_vault)
    assert not shared_vault.find_traces(token)


def is_blocked_or_exited(process):
    state = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]
    return state in ("S", "Z")


@pytest.mark.parametrize("script", [": > large.md", "exec truncate -s 0 large.md"])
def test_truncation_waits_for_a_large_save_in_progress(workdir, shared_vault, tmp_path, script):
    file = workdir.mounted / "large.md"
    file.write_text("old")
    (source := tmp_path / "source").write_text(text := f"saved\n{FILLER}")
    with pause_workers(shared_vault, workdir.mounted):
        saver = subprocess.Popen(["dd", f"if={source}", f"of={file}", "bs=1M", "status=none"])
        wait_until(lambda: file.stat().st_size == len(text) and is_blocked_or_exited(saver))
        truncator = subprocess.Popen(["bash", "-c", script], cwd=workdir.mounted)
        wait_until(lambda: is_blocked_or_exited(truncator))
        save_small_note(workdir.mounted)
    assert saver.wait(60) == truncator.wait(60) == 0
    wait_until(lambda: not (workdir.stored / "large.md").read_text())
    assert text in read_versions(shared_vault, f"{workdir.path}/large.md")


def test_large_external_file_is_masked_for_readers_and_appenders(workdir, shared_vault):
    token, file = make_fake_token(), workdir.mounted / "large.md"
    (workdir.stored / "large.md").write_text(f"{FILLER}{token}\n")
    sync_mount(shared_vault)
    masked = file.read_text()
    assert masked.startswith(f"{FILLER}REDACTED")
    append_text(file, "more\n")
    assert (workdir.stored / "large.md").read_text() == f"{masked}more\n"
    assert token.encode() in read_sealed_values(shared_vault)


def test_unlink_returns_before_values_are_sealed(workdir, shared_vault):
    token, path = make_fake_token(), f"{workdir.path}/large.md"
    with pause_workers(shared_vault, workdir.mounted):
        shared_vault.write_file(path, f"{FILLER}{token}\n")
        wait_until((workdir.mounted / "large.md").exists)
        (workdir.mounted / "large.md").unlink()
        save_small_note(workdir.mounted)
    shared_vault.wait()
    assert token.encode() in read_sealed_values(shared_vault)
    assert not shared_vault.find_traces(token)
    shared_vault.call(Restore(path))
    assert shared_vault.read(path).startswith(f"{FILLER}REDACTED")


def test_each_replaced_version_of_one_size_keeps_its_content(workdir, shared_vault):
    texts = [f"version {number}\n{FILLER * 25}" for number in range(3)]
    for text in texts:
        (workdir.mounted / "large.txt").write_text(text)
    (workdir.mounted / "large.txt").unlink()
    # The newest version is the deletion. If the first save is slow, the oldest is the empty file.
    assert read_versions(shared_vault, f"{workdir.path}/large.txt")[1:4] == texts[::-1]


def test_large_note_is_stored_merged_and_restored_by_commands(shared_vault):
    call, token = shared_vault.call, make_fake_token()
    stored = call(Store(content=f"first {token}\n{FILLER * 2}", title="Large"))
    assert sum(stored.redacted.values()) == 1
    original = call(Show(stored.path))
    call(Edit(note=stored.path, operation="append", text="appended"))
    body = original.body.replace("first", "FIRST")
    assert call(Update(note=stored.path, checksum=stored.checksum, body=body)).merged
    lines = shared_vault.read(stored.path).splitlines()
    assert lines[-1] == "appended" and any(line.startswith("FIRST RED") for line in lines)
    call(Restore(stored.path, version=call(History(stored.path)).versions[-1].version))
    assert shared_vault.read(stored.path) == original.text
    assert token in call(Reveal(stored.path)).text and not shared_vault.find_traces(token)


def test_next_daemon_seals_values_of_deleted_file(vault):
    token = make_fake_token()
    with mount_vault(vault) as path, pause_workers(vault, path):
        vault.write_file("large.md", f"{FILLER}{token}\n")
        wait_until((path / "large.md").exists)
        (path / "large.md").unlink()
        kill(vault.call(Status()).pid)
    vault.wait()
    assert token.encode() in read_sealed_values(vault)
    assert not vault.find_traces(token)


def test_rename_redacts_large_file_that_leaves_exemption(workdir, shared_vault):
    token = make_fake_token()
    (workdir.mounted / ".git").mkdir()
    (workdir.mounted / ".git/large").write_text(f"{FILLER}{token}\n")
    (workdir.mounted / ".git/large").rename(workdir.mounted / "large.md")
    shared_vault.wait()
    assert (workdir.stored / "large.md").read_text().startswith(f"{FILLER}REDACTED")
    assert not shared_vault.find_traces(token)


def test_append_is_redacted_in_place_and_recorded(workdir, shared_vault):
    file, stored = workdir.mounted / "log.md", workdir.stored / "log.md"
    file.write_text(FILLER)
    inode, values = stored.stat().st_ino, [make_fake_token(), make_fake_email()]
    append_text(file, f"{values[0]}\n")
    with file.open("a", buffering=1) as writer:
        for line in (values[1], "synced"):
            print(line, file=writer)
            assert file.read_text().count("REDACTED") == 2
            os.fsync(writer.fileno())
    text = stored.read_text()
    assert stored.stat().st_ino == inode
    assert text == file.read_text() and text.endswith("\nsynced\n")
    assert {value.encode() for value in values} <= set(read_sealed_values(shared_vault))
    versions = read_versions(shared_vault, f"{workdir.path}/log.md")
    assert (versions[0], versions[-1]) == (text, FILLER)
    assert not any(map(shared_vault.find_traces, values))


def test_value_split_across_appends_is_redacted(workdir):
    file, token = workdir.mounted / "log.md", make_fake_token()
    file.write_text(FILLER)
    append_text(file, token[:6])
    append_text(file, f"{token[6:]}\n")
    assert (workdir.stored / "log.md").read_text().startswith(f"{FILLER}REDACTED")


def test_append_keeps_content_of_hard_link(workdir, shared_vault):
    backup = shared_vault.root.with_name(f"{shared_vault.root.name}-backup")
    (workdir.mounted / "log.md").write_text(FILLER)
    os.link(workdir.stored / "log.md", backup)
    append_text(workdir.mounted / "log.md", "more\n")
    assert backup.read_text() == FILLER
    assert (workdir.stored / "log.md").read_text() == f"{FILLER}more\n"


def test_allow_restores_value_in_large_file(workdir, shared_vault):
    file, address, token = workdir.mounted / "large.md", make_fake_email(), make_fake_token()
    file.write_text(f"{FILLER}{token}\n{address}\n")
    shared_vault.call(Allow(file.read_text().split()[-1]))
    *_, redacted, restored = file.read_text().split()
    assert redacted.startswith("REDACTED") and restored == address


def test_history_keeps_replaced_version_and_appends_after_kill(vault):
    first, second = (f"{word}\n{FILLER * 25}" for word in ("first", "second"))
    with mount_vault(vault) as path:
        (path / "large.txt").write_text(first)
        (path / "large.txt").write_text(second)
        append_text(path / "large.txt", "more\n")
        kill(vault.call(Status()).pid)
    versions = read_versions(vault, "large.txt")
    assert versions[0] == vault.read("large.txt") == f"{second}more\n"
    assert first in versions


def test_packed_values_pass_doctor_forget_and_export(vault, own_sandbox):
    forgotten, *kept = addresses = [make_fake_email() for _ in range(40)]
    with mount_vault(vault) as path:
        (path / "people.md").write_text("\n\n".join(addresses))
    assert list(vault.root.glob(".vaultfs/sealed/packs/*"))
    assert forget(vault, text=forgotten).sealed == 1
    assert sorted(read_sealed_values(vault)) == sorted(address.encode() for address in kept)
    assert [c.ok for c in vault.call(Doctor()).checks if c.subject == "placeholders"] == [True]
    target = SandboxVault(own_sandbox / "target")
    write_private_file(target.home.key_file, vault.home.key_file.read_bytes())
    target.call(Import(json.loads(msgspec.json.encode(vault.call(Export())))))
    assert target.call(Reveal("people.md")).text.split() == kept
