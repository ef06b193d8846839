import os
from unittest.mock import patch

from indexer.note.generated import PAGES, strip_blocks
from tests.support.mounting import mount_vault
from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.protocol.operations.daemon import Check, Rescan, Status
from vaultfs.protocol.operations.forget import ConfirmForget, Intent, PreviewForget
from vaultfs.protocol.operations.notes import (
    AppendJournal,
    Delete,
    ReadMemoryFile,
    Show,
    Store,
    Update,
    WriteMemoryFile,
)
from vaultfs.protocol.operations.redaction import Reveal


def rewrite(computer, note, body):
    computer.call(Update(note=note, checksum=computer.call(Show(note)).checksum, body=body))


def edit_memory_file(computer, old, new):
    page = computer.call(ReadMemoryFile())
    assert old in page.text
    computer.call(WriteMemoryFile(page.text.replace(old, new), page.checksum))


def assert_consistent(pair):
    for computer in pair.computers:
        assert computer.call(Status()).conflicts == []
        assert computer.call(Check()).differences == []


def test_edits_and_supersession_arrive(pair):
    first, second = pair.computers
    old = first.call(Store(content="Orders use MySQL", type="decision"))
    original = first.read(old.path)
    pair.wait_until_synced()
    with patch.dict(os.environ, second.env), mount_vault(second) as mount:
        assert (mount / old.path).read_text() == original
        new = mount / "kb/decisions/Postgres.md"
        new.parent.mkdir(exist_ok=True)
        new.write_text(f"---\nsupersedes: {old.id}\n---\nOrders use Postgres\n")
        pair.wait_until_synced()
        assert first.recall("MySQL") == ["kb/decisions/Postgres.md"]
        assert "status: superseded" in first.read(old.path)

        first.call(Delete("Postgres"))  # takes out a stamp that the other machine made
        pair.wait_until_synced()
        wait_until(lambda: (mount / old.path).read_text() == original and not new.exists())
    assert second.recall("MySQL") == [old.path]
    assert_consistent(pair)


def test_sealed_values_and_a_forget_arrive(pair):
    first, second = pair.computers
    secrets = make_fake_token(), make_fake_token()
    notes = [
        computer.call(Store(content=f"The quokka deal uses {secret}", title=f"Quokka {n}")).path
        for n, (computer, secret) in enumerate(zip(pair.computers, secrets, strict=True))
    ]
    pair.wait_until_synced()
    for computer, note, secret in zip((second, first), notes, secrets, strict=True):
        assert secret in computer.call(Reveal(note)).text
        assert computer.find_traces(secret) == []
    assert sorted(second.recall("quokka")) == notes

    first.call(ConfirmForget(first.call(PreviewForget(Intent(note=tuple(notes)))).plan))
    pair.wait_until_synced()
    for computer in pair.computers:
        assert computer.find_traces("uokka") == []
        assert not any(computer.root.glob(".vaultfs/sealed/*"))
    assert_consistent(pair)


def test_notes_added_on_both_sides_leave_no_conflict_in_the_pages(pair):
    first, second = pair.computers
    edit_memory_file(first, "# Memory\n", "# Our memory\n")
    for computer, title in ((first, "Alpha"), (second, "Beta")):
        computer.call(Store(content=title, project=title))
        computer.wait()  # so the second daemon's write of MEMORY.md is the later one
    pair.wait_until_synced()
    assert first.read("MEMORY.md").startswith("# Our memory\n")
    for page in PAGES:
        assert [first.read(page).count(f"|{title}]]") for title in ("Alpha", "Beta")] == [1, 1]
        assert first.read(page).endswith("<!-- vaultfs:end -->\n")
    assert_consistent(pair)


def test_git_keeps_what_both_wrote_next_to_a_block(git_pair):
    opening = "<!-- vaultfs:begin memories -->\n"
    for computer in git_pair.computers:
        name = computer.base.name
        computer.call(Store(content=f"Top of the {name}", importance=1))
        computer.call(Store(content=f"Bottom of the {name}", importance=0.5))
        computer.wait()
        edit_memory_file(computer, opening, f"Above, {name}\n{opening}")
        with (computer.root / "MEMORY.md").open("a") as page:
            page.write(f"Below, {name}\n")
    git_pair.wait_until_synced()
    own = strip_blocks(git_pair.first.read("MEMORY.md")).splitlines()[1:]
    assert sorted(filter(None, own)) == [
        f"{position}, {name}" for position in ("Above", "Below") for name in ("first", "second")
    ]


def test_git_merges_the_journal_and_marks_a_concurrent_edit(git_pair):
    first, second = git_pair.computers
    note = first.call(Store(content="The plan")).path
    for computer in git_pair.computers:
        computer.call(AppendJournal(f"On the {computer.base.name}", "2027-01-02"))
    git_pair.wait_until_synced()
    lines = sorted(second.read("journal/2027-01-02.md").splitlines())
    assert lines == ["", "# 2027-01-02", "- On the first", "- On the second"]

    rewrite(first, note, "Go north\n")
    rewrite(second, note, "Go south\n")
    git_pair.send(first)
    git_pair.commit(second)
    assert "CONFLICT" in second.run_git("pull", "--no-rebase", check=False).stdout
    second.wait()
    assert second.recall("north") == second.recall("south") == [note]
    rewrite(second, note, "Go north, then south\n")
    git_pair.wait_until_synced()
    assert first.read(note).endswith("---\nGo north, then south\n")


def test_syncthing_keeps_both_versions_of_a_concurrent_edit(syncthing_pair):
    first, second = syncthing_pair.computers
    note = first.call(Store(content="The plan")).path
    syncthing_pair.wait_until_synced()
    for computer, way in ((first, "north"), (second, "south")):
        rewrite(computer, note, f"Go {way}\n")
        edit_memory_file(computer, "\n<!-- vaultfs:begin guide", f"{way}\n<!-- vaultfs:begin guide")
    syncthing_pair.wait_until_synced()
    for computer in syncthing_pair.computers:
        page_copy, note_copy = sorted(computer.call(Status()).conflicts)
        for versions in ((note, note_copy), ("MEMORY.md", page_copy)):
            text = "".join(map(computer.read, versions))
            assert (text.count("north"), text.count("south")) == (1, 1)
        assert note_copy not in computer.recall("north south")
    for copy in (page_copy, note_copy):
        (first.root / copy).unlink()
    syncthing_pair.wait_until_synced()
    assert_consistent(syncthing_pair)


def test_temporary_files_stay_and_idle_machines_write_nothing(syncthing_pair, git_pair):
    pairs = syncthing_pair, git_pair
    computers = [computer for pair in pairs for computer in pair.computers]
    for number, computer in enumerate(computers):
        computer.call(Store(content=f"Note {number}"))
        (computer.root / f".vaultfs/tmp/unfinished-{number}").write_text("half a save")
    for pair in pairs:
        pair.wait_until_synced()

    def list_inodes():  # a write changes the inode; Syncthing changes only times
        return [(c.root / path).stat().st_ino for c in computers for path in sorted(c.read_files())]

    before = list_inodes()
    for computer in computers:
        computer.call(Rescan())
        computer.wait()  # runs any maintenance that is still scheduled
    for pair in pairs:
        pair.sync_once()
    assert list_inodes() == before
    for number, computer in enumerate(computers):
        assert os.listdir(computer.root / ".vaultfs/tmp") == [f"unfinished-{number}"]
