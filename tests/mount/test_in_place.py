"""Files that are not redacted can be mapped and changed in place, until they become text."""

import errno
import mmap
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.mounting import assert_errno
from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.store import patches

MIB = 1 << 20
BINARY_CONTENT = b"\x7fELF" + random.Random(1).randbytes(2 * MIB)
WAL_WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None)
database.execute("pragma wal_autocheckpoint=50")
for _ in range(20):
    database.execute("insert into t select count(*), randomblob(40000) from t")
database.close()
"""


@pytest.fixture(scope="module")
def uses_fast_path():
    """`test_model.py` tests mappings without the fast path."""
    return True


def has_content(path, expected):
    """Keeps pytest from computing a diff of megabytes."""
    return path.read_bytes() == expected


def test_sqlite_wal_mode_works_between_processes(workdir):
    path = workdir.mounted / "a.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        assert database.execute("pragma journal_mode=wal").fetchall() == [("wal",)]
        database.execute("create table t(i primary key, body)")
        writers = [subprocess.Popen([sys.executable, "-c", WAL_WRITER, path]) for _ in range(3)]
        assert [writer.wait(100) for writer in writers] == [0, 0, 0]
        assert database.execute("select count(*) from t").fetchall() == [(60,)]
    with closing(sqlite3.connect(workdir.stored / "a.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select max(i) from t").fetchall() == [(59,)]


def test_random_edits_change_the_stored_file_in_place(workdir):
    generator, expected = random.Random(2), bytearray(BINARY_CONTENT)
    mounted, stored = workdir.mounted / "a", workdir.stored / "a"
    mounted.write_bytes(expected)
    inode_number = stored.stat().st_ino
    with mounted.open("r+b", buffering=0) as file:
        for step in range(1, 121):
            offset = 2 * MIB + generator.randrange(-20_000, 20_000)
            if generator.random() < 0.3:
                file.truncate(offset)
                expected = expected[:offset].ljust(offset, b"\0")
            else:
                data = generator.randbytes(generator.randrange(1, 9000))
                os.pwrite(file.fileno(), data, offset)
                expected = expected.ljust(offset, b"\0")
                expected[offset : offset + len(data)] = data
            if step % 10 == 0:
                os.fsync(file.fileno())
                assert has_content(mounted, expected) and has_content(stored, expected)
                assert stored.stat().st_ino == inode_number


@pytest.mark.parametrize("byte_count", [10, patches.MAX_PATCH_BYTES + MIB], ids=["few", "many"])
def test_edit_leaves_a_hard_link_unchanged(byte_count, workdir, tmp_path):
    (workdir.mounted / "a").write_bytes(BINARY_CONTENT)
    os.link(workdir.stored / "a", tmp_path / "backup")
    with (workdir.mounted / "a").open("r+b") as file:
        file.seek(MIB)
        file.write(b"\1" * byte_count)
    expected = BINARY_CONTENT[:MIB] + b"\1" * byte_count + BINARY_CONTENT[MIB + byte_count :]
    assert has_content(workdir.stored / "a", expected)
    assert has_content(tmp_path / "backup", BINARY_CONTENT)


def test_history_keeps_an_attachment_that_is_changed_in_place(workdir, shared_vault):
    (workdir.stored / "a.png").write_bytes(BINARY_CONTENT)
    shared_vault.wait()
    with (workdir.mounted / "a.png").open("r+b") as file:
        file.seek(MIB)
        file.write(b"changed")
    path = f"{workdir.path}/a.png"
    oldest = shared_vault.run_json("history", path)["versions"][-1]["version"]
    shared_vault.run_cli("restore", path, "--version", str(oldest))
    assert has_content(workdir.stored / "a.png", BINARY_CONTENT)


@pytest.mark.parametrize("size", [20_000, 2 * MIB], ids=["small", "large"])
@pytest.mark.parametrize("change", ["overwrite", "rename"])
def test_mapped_binary_file_that_becomes_text_is_redacted(change, size, workdir, shared_vault):
    token, path = make_fake_token(), workdir.mounted / "a"
    text = f"key {token}\n".encode().ljust(9000, b"\n")
    path.write_bytes(BINARY_CONTENT[:9000] + (b"\n".ljust(500) * (size // 500))[9000:])
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        if change == "overwrite":
            mapping[: len(text)] = text
        else:
            mapping[9001 : 9001 + len(text)] = text
            mapping.flush()
            path = path.rename(path.with_suffix(".md"))
            mapping[-len(text) :] = text
        mapping.flush()
        assert token.encode() not in path.read_bytes()
    wait_until(lambda: b"key REDACTED" in (workdir.stored / path.name).read_bytes())
    shared_vault.wait()  # the history redacts the versions from before the rename
    assert not shared_vault.find_traces(token)


def test_note_cannot_be_mapped_for_writing(workdir):
    (path := workdir.mounted / "a.md").write_text("text")
    with path.open("r+b") as file, assert_errno(errno.ENODEV):
        mmap.mmap(file.fileno(), 0)
