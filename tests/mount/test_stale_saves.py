"""Saves by a process that has not read another writer's version."""

import errno
import itertools
import os
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from indexer.note.paths import is_conflict_copy
from tests.support.editor_process import SAVE_METHODS, start_editor
from tests.support.forgetting import forget
from tests.support.mounting import assert_errno, run_shell, sync_mount
from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.core.errors import Conflict
from vaultfs.protocol.operations.notes import Show, Update


@pytest.fixture(scope="module")
def editor():
    with start_editor() as process:
        yield process


@pytest.fixture
def note(workdir, editor):
    """A note that `editor` has read."""
    path = workdir.mounted / "note.md"
    path.write_text("one\ntwo\n")
    editor.read(path)
    return path


@pytest.mark.parametrize("method", SAVE_METHODS)
def test_stale_save_is_stored_as_written_and_then_merged(note, editor, method):
    run_shell("echo agent >> note.md", note.parent)
    assert editor.save(note, "ONE\ntwo\n", method) == 8
    wait_until(lambda: note.read_text() == "ONE\ntwo\nagent\n")

    editor.save(note, "ONE\nTWO\n", method)  # it has still not read the agent's line
    wait_until(lambda: note.read_text() == "ONE\nTWO\nagent\n")
    assert os.listdir(note.parent) == ["note.md"]


def test_stale_save_merges_with_external_changes(note, editor, workdir, shared_vault):
    token = make_fake_token()
    for text in ("one\ntwo\npulled\n", f"one\ntwo\npulled {token}\n"):
        (workdir.stored / "note.md").write_text(text)
        shared_vault.wait()
    editor.save(note, "ONE\ntwo\n")
    shared_vault.wait()
    assert note.read_text().startswith("ONE\ntwo\npulled REDACTED")
    assert os.listdir(note.parent) == ["note.md"] and not shared_vault.find_traces(token)


def test_overlapping_stale_save_keeps_the_other_version_as_a_copy(note, editor, workdir):
    run_shell("sed -i s/one/agent/ note.md", note.parent)
    editor.save(note, "editor\ntwo\n")
    (copy,) = filter(is_conflict_copy, os.listdir(workdir.stored))
    assert (note.read_text(), (workdir.stored / copy).read_text()) == (
        "editor\ntwo\n",
        "agent\ntwo\n",
    )


def test_stale_backup_save_of_an_unmergeable_size_keeps_a_copy(note, editor, workdir):
    large_text = f"{'agent':<999}\n" * 1100
    (workdir.stored / "note.md").write_text(large_text)
    editor.save(note, "editor\n", "backup")
    (copy,) = filter(is_conflict_copy, os.listdir(workdir.stored))
    assert (note.read_text(), (workdir.stored / copy).read_text()) == ("editor\n", large_text)


@pytest.mark.parametrize("moved", ["old/note.md", "old"])
def test_save_is_not_stale_after_the_same_process_moved_a_file_there(moved, workdir):
    root = workdir.mounted
    for directory in ("old", "new"):
        (root / directory).mkdir()
        (root / directory / "note.md").write_text(f"{directory}\n")
    assert (root / "new/note.md").read_text() == "new\n"
    (root / "new/note.md").unlink()
    (root / moved).rename(root / moved.replace("old", "new"))
    (root / "new/note.md").write_text("saved\n")
    assert os.listdir(workdir.stored / "new") == ["note.md"]


def test_save_overwrites_if_the_writer_is_current_or_never_read(note, editor, shared_vault):
    run_shell("echo agent >> note.md; echo overwritten > note.md", note.parent)
    assert editor.read(note) == "overwritten\n"
    editor.save(note, "edited\n")
    shared_vault.wait()
    assert (note.read_text(), os.listdir(note.parent)) == ("edited\n", ["note.md"])


def test_stale_save_merges_after_the_note_was_renamed(note, editor, shared_vault):
    run_shell("mv note.md new.md; echo agent >> new.md", note.parent)
    editor.save(note.with_name("new.md"), "ONE\ntwo\n")
    shared_vault.wait()
    assert note.with_name("new.md").read_text() == "ONE\ntwo\nagent\n"


def test_stale_save_merges_after_an_unrelated_forget(note, editor, shared_vault):
    run_shell("sed -i s/two/agent/ note.md", note.parent)
    forget(shared_vault, text="an unrelated text")
    editor.save(note, "zero\none\ntwo\n")
    shared_vault.wait()
    assert note.read_text() == "zero\none\nagent\n"


@pytest.mark.parametrize("method", ["truncate", "rename", "backup"])
def test_stale_save_with_forgotten_text_is_refused(note, editor, workdir, shared_vault, method):
    editor.save(note, "one\nthe bilby deal\ntwo\n")
    forget(shared_vault, text="bilby")
    with assert_errno(errno.ESTALE):
        editor.save(note, "ONE\nthe bilby deal is signed\ntwo\n", method)
    note.with_suffix(".tmp").unlink(missing_ok=True)
    assert (workdir.stored / "note.md").read_text() == note.read_text() == "one\ntwo\n"
    assert not shared_vault.find_traces("bilby")

    editor.save(note, editor.read(note) + "three\n", method)
    assert note.read_text() == "one\ntwo\nthree\n"


def test_change_while_the_file_is_open_merges(note, workdir, shared_vault):
    shared_vault.wait()
    with note.open("r+") as file:
        (workdir.stored / "note.md").write_text("one\ntwo\npulled\n")
        sync_mount(shared_vault)
        file.write("ONE")
    shared_vault.wait()
    assert note.read_text() == "ONE\ntwo\npulled\n"


def test_exit_of_a_child_does_not_commit_half_a_rewrite(note, workdir):
    script = '{ /bin/echo first; /bin/true; cat "$STORED" >&2; echo second; } > note.md'
    environment = os.environ | {"STORED": str(workdir.stored / "note.md")}
    assert run_shell(script, note.parent, env=environment).stderr == "one\ntwo\n"
    assert (workdir.stored / "note.md").read_text() == "first\nsecond\n"


def test_each_acknowledged_line_is_in_the_note_or_a_conflict_copy(workdir, shared_vault, editor):
    numbers = itertools.count()
    writers = st.sampled_from(["editor", "shell agent", "MCP agent"])

    class StaleWriters(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.note = workdir.mounted / str(next(numbers)) / "note.md"
            self.path = f"{workdir.path}/{self.note.parent.name}/note.md"
            self.note.parent.mkdir()
            run_shell("printf 'a\\nb\\nc\\n' > note.md", self.note.parent)
            self.buffers, self.acknowledged, self.replaced = {}, set(), set()
            for writer in (*processes, "MCP agent"):
                self.read_note(writer)

        @rule(writer=writers)
        def read_note(self, writer):
            if writer in processes:
                text = processes[writer].read(self.note)
            else:
                shown = shared_vault.call(Show(self.path))
                text, self.checksum = shown.text, shown.checksum
            self.buffers[writer] = text.splitlines()

        @rule(
            writer=writers,
            index=st.integers(0, 8),
            replaces=st.booleans(),
            method=st.sampled_from(SAVE_METHODS),
        )
        def save_edit(self, writer, index, replaces, method):
            lines, new_line = list(self.buffers[writer]), f"{writer} {next(numbers)}"
            old_lines = lines[index : index + replaces]
            lines[index : index + replaces] = [new_line]
            text = "".join(f"{line}\n" for line in lines)
            if writer in processes:
                processes[writer].save(self.note, text, method)
            else:
                try:
                    update = Update(note=self.path, checksum=self.checksum, text=text)
                    self.checksum = shared_vault.call(update).checksum
                except Conflict:
                    return
            self.buffers[writer] = lines
            self.acknowledged.add(new_line)
            self.replaced.update(old_lines)

        @rule()
        def apply_merges(self):
            shared_vault.wait()

        def teardown(self):
            shared_vault.wait()
            files = {
                path.name: path.read_text().splitlines() for path in self.note.parent.iterdir()
            }
            for lines in files.values():
                assert max(Counter(lines).values()) == 1, files
            assert self.acknowledged - self.replaced <= set().union(*files.values()), files
            if len(files) == 1:
                assert self.replaced.isdisjoint(files["note.md"]), files

    with start_editor() as shell_agent:
        processes = {"editor": editor, "shell agent": shell_agent}
        options = settings(max_examples=12, stateful_step_count=12, deadline=None, derandomize=True)
        run_state_machine_as_test(StaleWriters, settings=options)
