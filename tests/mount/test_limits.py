"""Large files, and writes that fail."""

import errno
import hashlib
import os
import random
from contextlib import ExitStack, suppress

from tests.support.mounting import assert_errno, sync_mount
from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.store.buffer_content import MAX_BUFFER_MEMORY_BYTES
from vaultfs.store.reader import MAX_TEXT_BYTES

MIB = 1 << 20
PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(MIB - 8)


def force_write_error(descriptor):
    """Make a write fail, which discards the file's write buffer."""
    with assert_errno(errno.EFBIG):
        os.pwrite(descriptor, b"x", MAX_TEXT_BYTES)


def test_oversized_text_raises_efbig_and_keeps_old_content(workdir):
    file = workdir.mounted / "n.md"
    file.write_text("old")
    descriptor = os.open(file, os.O_WRONLY | os.O_TRUNC)
    for _ in range(MAX_TEXT_BYTES // MIB):
        os.write(descriptor, b"x" * MIB)
    for attempt in (lambda: os.write(descriptor, b"x"), lambda: os.close(descriptor)):
        with assert_errno(errno.EFBIG):
            attempt()
    with assert_errno(errno.EFBIG):
        os.truncate(file, MAX_TEXT_BYTES + 1)
    assert file.read_text() == (workdir.stored / "n.md").read_text() == "old"
    assert file.stat().st_size == 3


def test_temp_file_with_failed_write_cannot_replace_note(workdir):
    note, temp = workdir.mounted / "n.md", workdir.mounted / "temp"
    note.write_text("old")
    descriptor = os.open(temp, os.O_WRONLY | os.O_CREAT)
    os.write(descriptor, b"half")
    force_write_error(descriptor)
    with suppress(OSError):
        os.close(descriptor)
    with assert_errno(errno.EFBIG):
        temp.rename(note)
    assert note.read_text() == "old"
    temp.write_text("whole")
    assert temp.rename(note).read_text() == "whole"


def test_failed_save_blocks_a_rename_until_the_content_changes(workdir, shared_vault):
    note, temp = workdir.mounted / "n.md", workdir.mounted / "temp"
    note.write_text("old")
    descriptor = os.open(temp, os.O_WRONLY | os.O_CREAT)
    force_write_error(descriptor)
    with suppress(OSError):
        os.close(descriptor)
    with (workdir.stored / "temp").open("r+") as file:
        file.truncate(0)  # the rollback of a failed write in place, which changes the ctime
    sync_mount(shared_vault)
    with assert_errno(errno.EFBIG):
        temp.rename(note)
    (workdir.stored / "temp").write_text("whole")
    assert temp.read_text() == "whole"
    assert temp.rename(note).read_text() == "whole"


def test_write_raises_enomem_past_total_buffer_limit(workdir):
    with ExitStack() as stack:
        descriptors = []
        for number in range(MAX_BUFFER_MEMORY_BYTES // MAX_TEXT_BYTES + 1):
            descriptors.append(os.open(workdir.mounted / f"{number}.md", os.O_WRONLY | os.O_CREAT))
            os.unlink(workdir.mounted / f"{number}.md")
            stack.enter_context(suppress(OSError))
            stack.callback(os.close, descriptors[-1])
        for descriptor in descriptors[1:]:
            os.pwrite(descriptor, b"x", MAX_TEXT_BYTES - 1)
        error_code = None
        try:
            os.write(descriptors[0], b"x")
        except OSError as error:
            error_code = error.errno
    assert error_code == errno.ENOMEM
    (workdir.mounted / "n.md").write_text("there is room again")


def test_large_attachment_streams_to_disk(workdir, shared_vault):
    chunk_count = MAX_TEXT_BYTES // MIB + 2
    temp_directory = shared_vault.root / ".vaultfs/tmp"
    with open(workdir.mounted / "big.png", "wb", buffering=0) as file:
        file.truncate(chunk_count * MIB)
        for _ in range(chunk_count):
            file.write(PNG)
        assert [path.stat().st_size for path in temp_directory.iterdir()] == [chunk_count * MIB]
    with open(workdir.mounted / "big.png", "ab") as file:
        file.write(tail := make_fake_token().encode())
    expected = hashlib.sha1(PNG * chunk_count + tail).digest()
    for base in (workdir.mounted, workdir.stored):
        with open(base / "big.png", "rb") as file:
            assert hashlib.file_digest(file, "sha1").digest() == expected
    assert not os.listdir(temp_directory)
    (workdir.mounted / "big.png").unlink()


def test_attachment_overwritten_with_text_is_redacted(workdir, shared_vault):
    token = make_fake_token().encode()
    with open(workdir.mounted / "a.png", "wb", buffering=0) as file:
        file.write(PNG[:100] + b"\n" * MIB)
        file.seek(0)
        file.write((b"key " + token).ljust(100))
        assert not shared_vault.find_traces(token)
    assert (workdir.stored / "a.png").read_bytes().startswith(b"key REDACTED")


def test_oversized_stored_text_is_masked(workdir):
    token = make_fake_token().encode()
    with open(workdir.stored / "big.log", "wb") as file:
        file.seek(MAX_TEXT_BYTES + MIB - 100)
        file.write(b"\n" * 80 + token + b"\n")
    size = (workdir.stored / "big.log").stat().st_size
    wait_until(lambda: [path.stat().st_size for path in workdir.mounted.iterdir()] == [size])
    with open(workdir.mounted / "big.log", "rb") as file:
        file.seek(-len(token) - 1, os.SEEK_END)
        assert file.read().startswith(b"REDACTED")
    (workdir.stored / "big.log").unlink()
