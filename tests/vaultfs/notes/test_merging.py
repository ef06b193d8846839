"""Updates whose base has changed, and the `conflicts` command."""

from contextlib import closing
from functools import partial

import pytest
import trio
import trio.testing

from tests.support.history import OWNER, LocalHistory
from tests.support.secrets import make_fake_token
from vaultfs.core.errors import Conflict, InvalidInput, NotFound
from vaultfs.notes.merging import NoteEdit, save_edit
from vaultfs.notes.sections import apply_edit
from vaultfs.protocol.operations.conflicts import ResolveConflict
from vaultfs.protocol.operations.notes import Edit, Show, Store, Update

SUFFIX = " (conflict 2027-01-02 103000)"


def test_stale_updates_merge_and_keep_the_unread_line(shared_vault):
    vault, token = shared_vault, make_fake_token()
    note = vault.call(Store(content="one\ntwo\n", title="Merged"))
    vault.call(Update(note=note.path, checksum=note.checksum, body="one\ntwo\nother\n"))
    body = f"ONE {token}\ntwo\n"
    first = vault.call(
        Update(note=note.path, checksum=note.checksum, body=body, properties={"n": 1})
    )
    assert (first.merged, first.redacted) == (True, {"token": 1})

    vault.call(Update(note=note.path, checksum=first.checksum, body="ONE\nTWO\n"))
    shown = vault.call(Show(note.path))
    assert (shown.body.strip(), shown.properties["n"]) == ("ONE\nTWO\nother", 1)
    assert not vault.find_traces(token)


def test_overlapping_update_or_unknown_checksum_saves_nothing(shared_vault):
    note = shared_vault.call(Store(content="one\n", title="Overlapped"))
    shared_vault.call(Update(note=note.path, checksum=note.checksum, body="first\n"))
    before = shared_vault.read(note.path)
    for checksum, message in ((note.checksum, "overlap"), ("0" * 32, "read it again")):
        with pytest.raises(Conflict, match=message):
            shared_vault.call(Update(note=note.path, checksum=checksum, body="second\n"))
    assert shared_vault.read(note.path) == before


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("合并", [], "\ufeff---\r\na: 1\r\nb: 2\r\n---\r\nx\r\nours\r\ntheirs\r\ny\r\n"),
        ("dropped", ["--drop"], "\ufeff---\r\na: 1\r\n---\r\nx\r\nours\r\ny\r\n"),
        ("replaced", ["--replace"], "---\nb: 2\n---\nx\ntheirs\ny\n"),
    ],
    ids=["merge", "drop", "replace"],
)
def test_conflicts_lists_and_resolves_a_copy(shared_vault, name, options, expected):
    copy = {"path": f"{name}{SUFFIX}.md", "original": f"{name}.md"}
    shared_vault.write_file(copy["original"], "\ufeff---\r\na: 1\r\n---\r\nx\r\nours\r\ny\r\n")
    shared_vault.write_file(copy["path"], "---\nb: 2\n---\nx\ntheirs\ny\n")
    assert copy in shared_vault.run_json("conflicts")["conflicts"]
    assert shared_vault.run_json("conflicts", "resolve", name, *options) == copy
    assert shared_vault.read(copy["original"]) == expected
    assert not (shared_vault.root / copy["path"]).exists()


def test_conflicts_lists_only_regular_files_outside_hidden_directories(shared_vault):
    name, root = f"nested{SUFFIX}.png", shared_vault.root
    for directory in ("a/b", "a/.hidden", ".trash"):
        shared_vault.write_file(f"{directory}/{name}", "text")
    (root / name).symlink_to(f"a/b/{name}")
    (root / "linked").symlink_to("a")
    paths = [copy["path"] for copy in shared_vault.run_json("conflicts")["conflicts"]]
    assert [path for path in paths if name in path] == [f"a/b/{name}"]


def test_resolve_refuses_an_ambiguous_merge_and_keeps_both_files(shared_vault):
    files = {
        "status.md": "---\nstatus: done\n---\n",
        f"status{SUFFIX}.md": "---\nstatus: blocked\n---\n",
        "board.canvas": "{}",
        f"board{SUFFIX}.canvas": "[]",
    }
    for path, text in files.items():
        shared_vault.write_file(path, text)
    for path, error in (("status", Conflict), ("board.canvas", InvalidInput), ("none", NotFound)):
        with pytest.raises(error):
            shared_vault.call(ResolveConflict(path))
    assert {path: shared_vault.read(path) for path in files} == files


def test_large_edit_keeps_a_save_that_commits_while_a_worker_runs(make_vault):
    sandbox_vault, token = make_vault({"note.md": "old\n"}), make_fake_token()
    text = "An ordinary line.\n" * 5000 + token
    append = partial(apply_edit, Edit(note="note.md", operation="append", text=text))

    async def save_during_edit(vault):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(
                save_edit, vault, OWNER, NoteEdit("note.md", None, append, len(text))
            )
            await trio.testing.wait_all_tasks_blocked()
            assert vault.store.read("note.md") == b"old\n"
            vault.store.write("note.md", b"saved meanwhile\n", caller=OWNER)
        vault.store.workers.close()

    with closing(LocalHistory(sandbox_vault)) as local:
        trio.run(save_during_edit, local.service.vault)
    stored = sandbox_vault.read("note.md")
    assert stored.startswith("saved meanwhile\n") and "REDACTED" in stored and token not in stored
