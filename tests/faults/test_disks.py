"""Full, read-only and unmounted disks, and deleted vault directories."""

import errno
import os
import shutil
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest

from tests.faults.harness import FaultHarness
from tests.faults.namespaces import mount, run_in_namespaces
from tests.support.mounting import assert_errno, mount_vault, run_shell
from tests.support.sandbox import SandboxVault, kill, run_cli, wait_until
from tests.support.secrets import make_fake_token
from tests.support.store import open_store
from vaultfs.core.caller import DAEMON
from vaultfs.core.errors import Forbidden, NotFound, Unavailable
from vaultfs.protocol.operations.notes import Store
from vaultfs.store import closer
from vaultfs.store.buffer_content import MemoryBudget
from vaultfs.store.write_buffer import WriteBuffer


def start_on_tmpfs(base, directory):
    directory.mkdir(parents=True)
    mount("-t", "tmpfs", "-o", "size=16m,mode=700", "none", directory)
    harness = FaultHarness(SandboxVault(base / "vault"), base).mount()
    harness.run_steps()
    return harness


@contextmanager
def fill_disk(directory, free_bytes=0):
    space = os.statvfs(directory)
    with open(directory / "filler", "wb", buffering=0) as filler, suppress(OSError):
        filler.write(bytes(space.f_bavail * space.f_frsize - free_bytes))
    yield
    os.truncate(directory / "filler", 0)  # an open descriptor would keep its blocks
    (directory / "filler").unlink()


def list_paths(directory):
    return {path.relative_to(directory) for path in directory.glob("[!.]*/**/*")}


def get_edited_note(harness):
    editor = harness.workers[0]
    return editor, next(iter(editor.files))


@run_in_namespaces
def test_write_raises_enospc_and_keeps_old_content(base):
    harness = start_on_tmpfs(base, base / "vault")
    (editor, name), outcomes = get_edited_note(harness), set()
    for free_bytes in (0, 4096, 8192, 16384, 1 << 20):
        text = f"{editor.make_word()} {make_fake_token()} {make_fake_token()}"
        with fill_disk(harness.vault.root, free_bytes=free_bytes):
            # A shell ignores errors from `close`, so `write` has to fail.
            result = run_shell(f"printf %s '{text}' > {name}", editor.mounted, check=False)
        if not result.returncode:
            editor.files[name] = text
        outcomes.add(result.returncode)
        notice = f"the last save of {editor.name}/{name} failed: No space left on device"
        assert (notice in harness.get_status().notices) == bool(result.returncode)
        editor.assert_matches_model(editor.stored)
    assert outcomes == {0, 1}
    harness.wait_for_closed_files()  # the replaced note's blocks must not be freed after the fill
    with fill_disk(harness.vault.root), pytest.raises(Unavailable, match="No space left"):
        harness.vault.call(Store(content="Walruses have tusks"))
    with fill_disk(harness.vault.root):
        kill(harness.get_status().pid)
        harness.mount().assert_files_match_model()
    harness.run_steps()
    harness.assert_consistent(extra_names=["kb"])


@run_in_namespaces
def test_blocks_of_a_deleted_file_are_available_to_the_next_write(base):
    mount("-t", "tmpfs", "-o", "size=1m", "none", base)
    closer.start_closer()
    with open_store(base) as store:
        for name in ("a.bin", "b.bin", "c.bin"):
            store.create(name, 0o644, caller=DAEMON)
            with closing(WriteBuffer(store, MemoryBudget(), name, empty=True)) as buffer:
                buffer.write(0, bytes(600_000))
                buffer.commit(SimpleNamespace(uid=os.getuid(), pid=os.getpid()), durable=False)
            assert (base / name).stat().st_size == 600_000
            store.unlink(name, caller=DAEMON)


@run_in_namespaces
def test_full_state_disk_does_not_stop_saves_or_searches(base):
    harness = start_on_tmpfs(base, base / "vaultfs-home")
    harness.vault.wait()
    with fill_disk(base / "vaultfs-home"):
        harness.run_steps()
        assert "No space left" in harness.vault.wait().degraded
        for stop in (harness.stop, lambda: kill(harness.get_status().pid)):
            stop()
            harness.mount().run_steps()
    harness.assert_consistent()


@run_in_namespaces
def test_read_only_vault_rejects_writes_and_serves_reads(base):
    harness = start_on_tmpfs(base, base / "vault")
    editor, name = get_edited_note(harness)
    mount("-o", "remount,ro", harness.vault.root)
    for _ in ("running", "restarted"):
        for path in (name, "new.md"):
            with assert_errno(errno.EROFS):
                os.open(editor.mounted / path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        with pytest.raises(Forbidden, match="Read-only"):
            harness.vault.call(Store(content="Walruses have tusks"))
        harness.assert_consistent()
        harness.mount()
    mount("-o", "remount,rw", harness.vault.root)
    harness.run_steps()
    harness.assert_consistent()


@run_in_namespaces
def test_unmounted_disk_is_not_treated_as_empty_vault(base):
    harness = start_on_tmpfs(base, base / "vault")
    (base / "away").mkdir()
    mount("--move", harness.vault.root, base / "away")
    with pytest.raises(NotFound, match="If its disk is not mounted"):
        harness.get_status()
    assert os.listdir(harness.vault.root) == []
    mount("--move", base / "away", harness.vault.root)
    harness.run_steps()
    harness.assert_consistent()


def test_deleted_vault_rejects_writes_until_restored(harness, own_sandbox):
    harness.mount().run_steps()
    pid, root = harness.get_status().pid, harness.vault.root
    editor, name = get_edited_note(harness)
    shutil.copytree(root, own_sandbox / "backup")
    shutil.rmtree(root)
    for path in (editor.mounted / name, harness.path / "new.md"):
        with pytest.raises(OSError):
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    with pytest.raises(NotFound, match="is not a vault"):
        harness.get_status()
    assert not root.exists()
    wait_until(lambda: not os.listdir(harness.path))
    (own_sandbox / "backup").rename(root)
    wait_until(lambda: list_paths(harness.path) == list_paths(root))
    harness.run_steps()
    assert harness.get_status().pid == pid
    harness.assert_consistent()


def test_saves_continue_after_private_directory_is_deleted(harness):
    harness.mount()
    shutil.rmtree(harness.vault.root / ".vaultfs")
    editor = harness.workers[0]
    editor.save("a/0.md", editor.make_text())
    editor.assert_matches_model(editor.stored)
    run_cli("init", harness.vault.root)
    harness.mount().assert_consistent(extra_names=os.listdir(harness.vault.root))


@run_in_namespaces
def test_full_history_disk_fails_no_save_and_loses_no_version(base):
    vault = SandboxVault(base / "vault", {"note.md": "Original\n"})
    (directory := vault.home.state / "history").mkdir(parents=True)
    mount("-t", "tmpfs", "-o", "size=4m,mode=700", "none", directory)
    vault.wait()
    with mount_vault(vault) as root:
        vault.run_json("status")
        with fill_disk(directory):
            for text in ("First overwrite\n", "Another text\n"):
                (root / "note.md").write_text(text * 1000)
            assert "history is not being saved" in vault.run_cli("status").stdout
            vault.wait()
        assert len(vault.run_json("history", "note.md")["versions"]) == 3
        assert "history is not being saved" not in vault.run_cli("status").stdout
