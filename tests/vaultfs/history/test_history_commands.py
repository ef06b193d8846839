"""History through a real daemon and mount."""

import os
import shutil
import sys

import pytest

from tests.support.history import CLAUDE, list_writers, run_as
from tests.support.mounting import mount_vault, run_shell
from tests.support.sandbox import SandboxVault, run_cli, wait_until
from tests.support.secrets import make_fake_token
from vaultfs.cli.vaults import stop_daemon
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, Forbidden, NotFound
from vaultfs.protocol.operations.history import (
    Changes,
    Diff,
    History,
    ListTrash,
    Restore,
    ShowVersion,
    Undo,
)
from vaultfs.protocol.operations.notes import Delete, Show, Store, Update
from vaultfs.protocol.operations.redaction import Reveal

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture(scope="module")
def vault(shared_vault):
    return shared_vault


@pytest.fixture(scope="module")
def root(vault):
    with mount_vault(vault) as path:
        yield path
    assert "Traceback" not in "".join(map(type(path).read_text, vault.home.state.glob("*.log")))


def update(vault, note, caller=CLAUDE, **fields):
    return vault.call(Update(note=note, checksum=vault.call(Show(note)).checksum, **fields), caller)


def read_texts(vault, note):
    versions = vault.call(History(note)).versions
    return [vault.call(ShowVersion(note, version.version)).text for version in versions]


def test_each_interface_records_its_writer(vault, root):
    run_as("obsidian", "echo one > writers.md", root)
    run_as("claude", "bash -c 'sed -i s/one/two/ writers.md; true'", root)
    run_as("codex", f"{sys.executable} -c \"open('writers.md', 'a').write('three\\n')\"", root)
    run_shell("echo four | tee -a writers.md", root)
    update(vault, "writers", Caller(interface="web", client="(panel)"), text="five\n")
    update(vault, "writers", Caller(interface="mcp", client="laptop"), text="six\n")
    vault.write_file("writers.md", "seven\n")
    vault.run_cli("restore", "writers")
    run_as("qwen", f"vaultfs --vault {vault.root} restore writers", root)
    expected = ["qwen", "cli", "external", "laptop", "panel", "tee", "codex", "claude", "obsidian"]
    assert list_writers(vault, "writers.md") == expected
    assert read_texts(vault, "writers.md")[:3] == ["seven\n", "six\n", "seven\n"]


def test_git_in_the_vault_directory_is_named(vault):
    git = "git -c user.name=a -c user.email=a@example.com"
    vault.write_file("tracked.md", "committed\n")
    run_shell(f"git init -q; git add tracked.md; {git} commit -qm a", vault.root)
    vault.write_file("tracked.md", "uncommitted work\n")
    vault.wait()
    # The watcher merges equal events, so it must have reported the earlier ones first.
    vault.write_file("last.md", "text\n")
    wait_until(lambda: any(change.path == "last.md" for change in vault.call(Changes()).changes))
    run_shell("git checkout -q tracked.md", vault.root)
    wait_until(lambda: vault.call(Changes(by="git")).changes, timeout=20)
    shutil.rmtree(vault.root / ".git")
    vault.call(Restore("tracked.md"))
    assert vault.read("tracked.md") == "uncommitted work\n"


@pytest.mark.parametrize(
    "script",
    [
        "echo new > $F.tmp.123; mv $F.tmp.123 $F",
        "echo new > .hidden-buffer; mv .hidden-buffer $F",
        "mv $F $F~; echo new > $F; rm $F~",
        "rm $F; echo new > $F",
        "sed -i.bak s/old/new/ $F",
    ],
)
def test_every_way_of_saving_is_one_edit(vault, root, script):
    name = f"saved {len(script)}.md"
    run_as("obsidian", f"echo old > '{name}'", root)
    run_as("claude", f"IFS=; F='{name}'; {script}", root)
    versions = vault.call(History(name)).versions
    assert [(v.writer, v.action) for v in versions] == [("claude", "edit"), ("obsidian", "create")]
    assert read_texts(vault, name) == ["new\n", "old\n"]


def test_commands_print_versions_and_word_diffs(vault, root):
    run_as("obsidian", "printf 'Keep\\nWe use MySQL here.\\n我们明天发布。\\n' > words.md", root)
    run_as(
        "claude", "printf 'Keep\\nWe use plain SQLite here.\\n我们后天发布。\\n' > words.md", root
    )
    new, old = vault.run_json("history", "words")["versions"]
    assert {"version", "time", "writer", "size"} <= new.keys() and new["version"].isdigit()
    assert vault.run_cli("diff", "words").stdout.splitlines()[1:] == [
        "@@ line 2",
        "We use [-MySQL-]{+plain SQLite+} here.",
        "我们[-明-]{+后+}天发布。",
    ]
    assert "MySQL" in vault.run_cli("show", "words", "--version", old["version"]).stdout
    assert "claude      edit      words.md" in vault.run_cli("changes", "--since", "1h").stdout
    assert vault.run_cli("show", "words", "--version", "x", check=False).returncode == 3
    assert vault.run_cli("changes", "--since", "soonish", check=False).returncode == 2
    assert vault.run_json("status")["history_bytes"] > 0
    listing = run_shell('for f in .vaultfs/history/words.md/*; do sed -n 2p "$f"; done', root)
    assert listing.stdout == "We use MySQL here.\nWe use plain SQLite here.\n"
    assert "words.md" in os.listdir(root / ".vaultfs/history")
    assert "claude  edit  words.md" in (root / ".vaultfs/changes").read_text()


def test_history_follows_renames_and_the_trash(vault, root):
    run_as("obsidian", "mkdir -p a/b; echo first > a/b/trip.md", root)
    run_as("claude", "echo second > a/b/trip.md; mv a c", root)
    (vault.root / "c/b/trip.md").rename(vault.root / "c/b/journey.md")
    vault.wait()
    assert list_writers(vault, "journey") == ["external", "claude", "claude", "obsidian"]
    trash = vault.call(Delete("journey")).trash
    (entry,) = [file for file in vault.call(ListTrash()).files if file.trash == trash]
    assert entry.path == vault.call(Restore("journey")).path == "c/b/journey.md"
    assert not (vault.root / trash).exists()
    with pytest.raises(Conflict):
        vault.call(Restore("journey", checksum="0" * 32))
    vault.call(Restore("journey"))
    assert (root / "c/b/journey.md").read_text() == "first\n"


def test_undo_reverts_one_writer_and_keeps_later_edits(vault, root):
    lines = "alpha\\n\\nbeta\\n\\ngamma\\n"
    setup = (
        f"mkdir undo; cd undo; for f in edited shared moved gone; do printf '{lines}' > $f.md; done"
    )
    run_as("obsidian", f"{setup}; printf -- '---\\nrefs: \"[[moved]]\"\\n---\\n' > link.md", root)
    directory = root / "undo"
    vault.wait()
    run_as(
        "gemini",
        "sed -i s/alpha/ALPHA/ edited.md; sed -i 's/alpha/A/; s/gamma/G/' shared.md\n"
        "mv moved.md renamed.md; rm gone.md; echo new > made.md; echo new > adopted.md",
        directory,
    )
    vault.wait()
    assert "[[renamed]]" in (directory / "link.md").read_text()
    run_as("obsidian", "echo delta >> edited.md; echo mine >> adopted.md", directory)
    update(vault, "undo/shared.md", text="A\n\nbeta\n\nG, reworded\n")

    preview = vault.run_json("undo", "--by", "Gemini", "--since", "1h")
    assert not preview["applied"] and (directory / "made.md").exists()
    result = vault.run_json("undo", "--by", "gemini", "--apply")
    vault.wait()
    assert result["changes"] == preview["changes"]
    assert [o["path"] for o in result["overlaps"]] == ["undo/adopted.md", "undo/shared.md"]
    original = "alpha\n\nbeta\n\ngamma\n"
    assert {path.name: path.read_text() for path in directory.iterdir()} == {
        "edited.md": f"{original}delta\n",
        "shared.md": "alpha\n\nbeta\n\nG, reworded\n",
        "moved.md": original,
        "gone.md": original,
        "adopted.md": "new\nmine\n",
        "link.md": '---\nrefs: "[[moved]]"\n---\n',
    }
    assert vault.call(Undo(by="gemini")).changes == []


def test_one_change_is_listed_with_its_diff_and_undone(vault):
    path = vault.call(Store(content="one\n\ntwo\n\nthree", title="Single"), CLAUDE).path
    update(vault, path, body="ONE\n\ntwo\n\nthree\n")
    update(vault, path, body="ONE\n\ntwo\n\nTHREE\n")
    first_page = vault.call(Changes(by="claude", limit=1))
    older = Changes(by="claude", limit=1, before=first_page.changes[0].version, with_diffs=True)
    (change,) = vault.call(older).changes
    assert first_page.has_more and "ONE" in [span.text for span in change.hunks[-1].spans]
    vault.call(Undo(version=change.version, apply=True))
    assert vault.read(path).endswith("one\n\ntwo\n\nTHREE\n")


def test_attachments_and_large_text_are_kept_up_to_the_limit(vault, root):
    first, second, text = PNG + os.urandom(3 << 20), PNG + os.urandom(100), "A line\n" * 200_000
    (root / "photo.png").write_bytes(first)
    (root / "photo.png").write_bytes(second)
    (root / "large.txt").write_text(text)
    (root / "video.png").write_bytes(PNG + bytes(26 << 20))
    run_as("aider", "rm photo.png video.png large.txt", root)
    result = vault.call(Undo(by="aider", apply=True))
    assert [overlap.path for overlap in result.overlaps] == ["video.png"]
    assert (root / "photo.png").read_bytes() == second
    assert (root / "large.txt").read_text() == text
    vault.call(Restore("photo.png"))
    assert (root / "photo.png").read_bytes() == first


def test_scoped_caller_sees_no_version_of_another_scope(vault):
    mine, other = (Caller(interface="mcp", agent=name) for name in ("claude", "codex"))
    private = vault.call(Store(content="private draft", title="Was private"), mine)
    hidden_version = vault.call(History(private.id), mine).versions[0].version
    update(vault, private.id, body="published", properties={"scope": None, "scope_id": None})
    assert len(vault.call(History(private.id), other).versions) == 1
    for request in (ShowVersion, Restore, Diff):
        with pytest.raises(NotFound):
            vault.call(request(private.id, hidden_version), other)
    assert "private draft" not in str(vault.call(Diff(private.id), other))
    assert "private draft" not in str(vault.call(Changes(with_diffs=True), other))
    with pytest.raises(Forbidden):  # it is global now
        vault.call(Restore(private.id, hidden_version), mine)

    public = vault.call(Store(content="open", title="Was public"))
    update(vault, public.id, properties={"scope": "agent", "scope_id": "claude"})
    vault.call(Delete(public.id))
    for name in (public.id, public.path):
        with pytest.raises(NotFound):
            vault.call(History(name), other)
    assert "Was public" not in str([vault.call(ListTrash(), other), vault.call(Changes(), other)])
    assert vault.call(Restore(public.id), mine).path == public.path


def test_deleted_and_moved_vault_keep_their_history(sandbox):
    token, image = make_fake_token(), PNG + os.urandom(2000)
    files = {"a/note.md": "Original\n", "a/b/image.png": image, "outside.md": f"Use {token}\n"}
    vault = SandboxVault(sandbox / "whole", files)
    (vault.root / "a/note.md").chmod(0o600)
    sealed_token = make_fake_token()
    sealed_path = vault.call(Store(content=f"Deploy with {sealed_token}", title="Deploy")).path
    vault.wait()

    def check_files(root):
        assert (root / "a/note.md").read_text() == "Original\n"
        assert (root / "a/note.md").stat().st_mode & 0o777 == 0o600
        assert (root / "a/b/image.png").read_bytes() == image
        assert token in vault.call(Reveal("outside.md")).text
        assert sealed_token in vault.call(Reveal(sealed_path)).text

    with mount_vault(vault) as root:
        run_as("claude", "rm -r ./*", root)
        assert not list(vault.root.glob("[!.]*"))
        vault.run_cli("undo", "--by", "claude", "--since", "1h", "--apply")
    check_files(vault.root)

    stop_daemon(vault.root)
    shutil.rmtree(vault.root)
    assert vault.run_cli("undo", "--by", "external", check=False).returncode == 3
    vault.run_cli("undo", "--by", "external", "--apply")
    check_files(vault.root)

    stop_daemon(vault.root)
    moved = vault.root.rename(sandbox / "moved")
    assert "claude" in run_cli("history", "a/note.md", "--vault", moved).stdout
    assert not (vault.home.state / "history").exists()


@pytest.mark.parametrize("name", ["Twin.md", "Twin"])
def test_path_of_deleted_note_does_not_select_another_note(vault, name):
    vault.write_file("Twin.md", "At the root\n")
    vault.write_file("team/Twin.md", "The team's\n")
    vault.wait()
    vault.run_cli("delete", name)
    for command in (["delete", name], ["mv", name, "Moved.md"]):
        result = vault.run_cli(*command, check=False)
        assert result.returncode == 3 and "team/Twin.md" in result.stderr
    assert vault.call(Restore(name)).path == "Twin.md"
    assert (vault.root / "team/Twin.md").read_text() == "The team's\n"


def test_moved_note_is_still_deleted_by_its_name(vault):
    vault.write_file("Nomad.md", "Moves\n")
    vault.wait()
    vault.run_cli("mv", "Nomad", "elsewhere/Nomad.md")
    assert vault.call(Delete("Nomad")).path == "elsewhere/Nomad.md"
