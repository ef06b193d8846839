"""Write buffers, tested below the mount."""

import os
import random
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
import trio

from tests.support.secrets import make_fake_token
from tests.support.store import decrypt_sealed_values
from vaultfs.redact.exemptions import is_binary
from vaultfs.store.backend import StoreBackend
from vaultfs.store.buffer_content import MemoryBudget
from vaultfs.store.store import Store
from vaultfs.store.write_buffer import STREAM_BYTES, WriteBuffer

PROCESS = SimpleNamespace(uid=os.getuid(), pid=os.getpid())


def test_overwrite_opens_the_previous_version_once(store: Store, root, monkeypatch):
    (root / "a.md").write_text(token := make_fake_token())
    opened_paths, open_file = [], store.directory.open

    def record_open(path, flags=os.O_RDONLY):
        if not flags & os.O_PATH:  # such a descriptor cannot read
            opened_paths.append(path)
        return open_file(path, flags)

    monkeypatch.setattr(store.directory, "open", record_open)
    with closing(WriteBuffer(store, MemoryBudget(), "a.md", empty=True)) as buffer:
        buffer.write(0, b"new")
        buffer.commit(PROCESS, durable=False)
    assert opened_paths.count("a.md") == 1
    monkeypatch.undo()
    assert decrypt_sealed_values(store) == {token.encode()}


@pytest.mark.parametrize(
    ("offset", "expected"), [(None, {"external+ours"}), (0, {"+ours", "external"})]
)
def test_commit_after_external_change_loses_neither_version(offset, expected, store: Store, root):
    (root / "a.md").write_text("old")
    with closing(WriteBuffer(store, MemoryBudget(), "a.md", empty=False)) as buffer:
        buffer.write(offset, b"+ours")
        (root / "a.md").write_text("external")
        buffer.commit(PROCESS, durable=False)
    assert {path.read_text() for path in root.glob("*.md")} == expected


@pytest.mark.parametrize("seed", range(20))
def test_sparse_writes_reach_the_disk_unredacted_only_while_the_file_is_binary(
    seed, store: Store, root
):
    generator, token, model = random.Random(seed), make_fake_token().encode(), bytearray()
    blocks = [bytes(9000), generator.randbytes(9000), (b"\nkey %b\n" % token).ljust(9000)]
    (root / "a").touch()
    with closing(WriteBuffer(store, MemoryBudget(), "a", empty=True)) as buffer:
        for _ in range(8):
            offset = generator.choice([0, 20_000, 40_000, STREAM_BYTES + 20_000])
            if generator.random() < 0.2:
                buffer.truncate(offset)
                model = model[:offset].ljust(offset, b"\0")
            else:
                buffer.write(offset, data := generator.choice(blocks))
                model = model.ljust(offset, b"\0")
                model[offset : offset + len(data)] = data
            if not is_binary(bytes(model)):
                assert not list(root.glob(".vaultfs/tmp/*"))
        buffer.commit(PROCESS, durable=False)
    stored = (root / "a").read_bytes()
    assert len(stored) == len(model)
    assert stored == model if is_binary(bytes(model)) else token not in stored


def test_external_append_during_an_append_in_place_is_masked(store: Store, root, monkeypatch):
    token, backend, append = make_fake_token(), StoreBackend(store), store.append

    def append_after_external_writer(*arguments, **options):
        with (root / "a.md").open("a") as file:
            file.write(f"{token}\n")
        append(*arguments, **options)

    monkeypatch.setattr(store, "append", append_after_external_writer)
    (root / "a.md").touch()
    with closing(backend.open_write_buffer("a.md", empty=True)) as buffer:
        for data in (b"a line of prose\n" * 5000, b"appended\n"):
            buffer.write(None, data)
            trio.run(partial(buffer.prepare_commit, PROCESS, durable=False))
            buffer.commit(PROCESS, durable=False)
    assert (root / "a.md").read_text().endswith(f"{token}\nappended\n")
    with closing(backend.open("a.md")) as file, closing(backend.cached_reader):
        assert token.encode() not in file.read(0, STREAM_BYTES)
