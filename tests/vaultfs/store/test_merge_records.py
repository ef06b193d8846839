"""Recovery of a stale save's merge by the next daemon, tested below the mount."""

import errno
import os
import shutil
from contextlib import suppress

import pytest
import trio

from tests.support.store import open_store
from vaultfs.core.caller import DAEMON
from vaultfs.core.files import get_content_version
from vaultfs.store.adoption import prepare_private_files
from vaultfs.store.store import Store

BASE, THEIRS, OURS = b"one\n", b"one\nagent\n", b"one\neditor\n"


@pytest.fixture
def stale_save(store: Store):
    """The context of a commit of OURS, by a process that has read BASE and not THEIRS."""
    store.write("n.md", BASE, caller=DAEMON)
    version = get_content_version(store.directory.stat("n.md"))
    store.read_versions.record_read("n.md", os.getpid(), version)
    store.write("n.md", THEIRS, caller=DAEMON)
    previous = store.get_previous("n.md")
    return store.stale_saves.merge_save("n.md", os.getpid(), previous, lambda: OURS)


def recover_notes(root):
    """Starts a new store, and returns the content of each note after its merges."""
    with open_store(root) as store:
        prepare_private_files(store.directory)
        trio.run(store.stale_saves.start)
        store.stale_saves.skip_debounce()
    assert not os.listdir(root / ".vaultfs/tmp")
    return [path.read_bytes() for path in root.glob("*.md")]


def test_restart_before_the_commit_changes_nothing(stale_save, root):
    with stale_save:
        assert recover_notes(root) == [THEIRS]


def test_restart_after_the_commit_keeps_a_later_external_edit(stale_save, store: Store, root):
    with stale_save:
        store.write("n.md", OURS, caller=DAEMON)
    (root / "n.md").write_bytes(b"pulled\n" + OURS)
    assert recover_notes(root) == [b"pulled\none\neditor\nagent\n"]


def test_restart_after_the_merge_does_not_repeat_it(stale_save, store: Store, root, tmp_path):
    with stale_save:
        store.write("n.md", OURS, caller=DAEMON)
    shutil.copytree(root / ".vaultfs/tmp", tmp_path / "records")
    store.stale_saves.skip_debounce()
    shutil.copytree(tmp_path / "records", root / ".vaultfs/tmp", dirs_exist_ok=True)
    assert recover_notes(root) == [b"one\neditor\nagent\n"]


@pytest.mark.parametrize("is_committed", [False, True])
def test_failed_save_is_merged_only_if_committed(is_committed, stale_save, store: Store, root):
    with suppress(OSError), stale_save:
        if is_committed:
            store.write("n.md", OURS, caller=DAEMON)
        raise OSError(errno.EIO, "fsync failed")
    store.stale_saves.skip_debounce()
    assert store.read("n.md") == (b"one\neditor\nagent\n" if is_committed else THEIRS)
    assert not os.listdir(root / ".vaultfs/tmp")


def test_damaged_record_is_deleted(stale_save, store: Store, root):
    with stale_save:
        store.write("n.md", OURS, caller=DAEMON)
    (record_path,) = (root / ".vaultfs/tmp").iterdir()
    os.truncate(record_path, 10)
    assert recover_notes(root) == [OURS]
