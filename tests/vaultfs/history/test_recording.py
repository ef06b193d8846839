"""Recording, retention, undo and recovery, without a daemon."""

import itertools
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest
import trio

from tests.formats.frozen import FIXTURE_DIRECTORY
from tests.support.history import CLAUDE, CODEX, OBSIDIAN, LocalHistory
from vaultfs.core.settings import HistorySettings
from vaultfs.core.writers import _name_program
from vaultfs.history.retention import apply_retention
from vaultfs.history.word_diff import diff_words
from vaultfs.notes.saving import compute_checksum
from vaultfs.protocol.operations.history import History, Restore, Undo

DAY = 86_400


@pytest.fixture
def history(vault):
    with closing(LocalHistory(vault)) as local:
        yield local


@pytest.fixture
def clock(monkeypatch):
    now = [time.time() // (7 * DAY) * (7 * DAY) + 7 * DAY]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("command_line", "kernel_name", "expected"),
    [
        ("node /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js", "MainThread", "claude"),
        ("/home/a/.local/share/claude/versions/2.1.0", "2.1.0", "claude"),
        ("node --no-warnings /usr/bin/qwen", "node", "qwen"),
        ("/usr/lib/electron39/electron /usr/lib/obsidian/app.asar", "electron", "obsidian"),
        ("/opt/obsidian/obsidian --type=renderer", "libuv-worker", "obsidian"),
        ("/usr/bin/python3.14 tidy.py claude", "python3.14", "python"),
        ("vim claude", "vim", "vim"),
        ("-bash", "bash", "bash"),
    ],
)
def test_program_name(command_line, kernel_name, expected):
    assert _name_program(command_line.split(), kernel_name) == expected


def test_external_rename_is_followed_without_a_hint_for_its_source(history, vault):
    history.write("old.md", "Text\n", CLAUDE)
    (vault.root / "old.md").rename(vault.root / "new.md")
    versions = history.call(History("new.md")).versions  # scans only that path
    assert [version.path for version in versions] == ["new.md", "old.md"]


def test_autosaves_coalesce_but_overwrites_and_other_writers_do_not(history, clock):
    text = "# Draft\n"
    for number in range(400, 600):  # 20 minutes
        clock[0] += 6
        history.write("draft.md", text := f"{text}word{number} ", OBSIDIAN)
    versions = history.read_versions("draft.md")
    assert len(versions) <= 7 and versions[-2][1] == text.removesuffix("word599 ")
    coalesced = text.removesuffix("word590 " + text.partition("word590 ")[2]).encode()
    assert history.store.history.find_content("draft.md", compute_checksum(coalesced)) == coalesced
    assert history.store.history.find_content("other.md", compute_checksum(coalesced)) is None

    saves = [(OBSIDIAN, "Everything is replaced"), (OBSIDIAN, "And once more, entirely")]
    saves += [(caller, "line\n" * (n + 1)) for n, caller in enumerate([OBSIDIAN, CLAUDE] * 3)]
    for caller, saved in saves:
        history.write("draft.md", saved, caller)
    expected = [("obsidian", text), *((caller.client, saved) for caller, saved in saves)]
    assert history.read_versions("draft.md")[-9:] == expected


def test_retention_thins_by_age_and_keeps_recently_replaced_versions(history, clock):
    history.write("untouched.md", "old, and replaced today", CLAUDE)
    history.write("deleted.md", "deleted long ago", CLAUDE)
    history.store.unlink("deleted.md", caller=CLAUDE)
    for hour in range(48):
        history.write("busy.md", f"hour {hour}", CODEX if hour == 30 else CLAUDE)
        clock[0] += 3600
    database = history.synchronize()
    apply_retention(database, HistorySettings(), clock[0] + 30 * DAY)
    hours = [int(text.split()[1]) for _, text in history.read_versions("busy.md")]
    assert hours == [0, 23, 29, 30, 47]

    clock[0] += 400 * DAY
    history.write("untouched.md", "new", CLAUDE)
    apply_retention(history.synchronize(), HistorySettings(), clock[0])
    assert history.read_versions("busy.md") == [("claude", "hour 47")]
    assert len(history.read_versions("untouched.md")) == 2
    assert database.find_file("deleted.md") is None
    assert database.query_value("SELECT count(*) FROM contents") == 3


def test_size_budget_evicts_attachments_first_and_never_a_current_version(history):
    history.write("note.md", "first", CLAUDE)
    history.write("note.md", "second", CLAUDE)
    images = [b"\x89PNG\r\n\x1a\n" + os.urandom(200_000) for _ in range(8)]
    for image in images:
        history.store.write("image.png", image, caller=CLAUDE)
    database = history.synchronize()
    apply_retention(database, HistorySettings(keep_mib=1), time.time())
    versions = database.list_versions(database.find_file("image.png"))
    assert [database.read_content(v.checksum) for v in versions] == images[:-4:-1]
    assert len(history.read_versions("note.md")) == 2


@pytest.mark.parametrize("seed", range(12))
def test_undo_inverts_any_sequence_of_one_writer(history, seed):
    generator, paths = random.Random(seed), [f"{d}{n}.md" for d in ("", "d/") for n in "abc"]
    for path in generator.sample(paths, 4):
        history.write(path, f"Original {path}\n", CODEX)
    history.store.make_directories("d", caller=CODEX)
    before = history.read_files()
    for step in range(15):
        source, target = generator.sample(paths, 2)
        if not history.store.exists(source) or generator.random() < 0.3:
            history.write(source, f"Step {step}\n", CLAUDE)
        elif generator.random() < 0.6:
            history.store.rename(source, target, caller=CLAUDE)
        else:
            history.store.unlink(source, caller=CLAUDE)
    assert history.call(Undo(by="claude", apply=True)).overlaps == []
    assert history.read_files() == before


def test_undo_swaps_two_files_back(history):
    for name in "ab":
        history.write(f"{name}.md", name, CODEX)
    for source, target in ("ac", "ba", "cb"):
        history.store.rename(f"{source}.md", f"{target}.md", caller=CLAUDE)
    history.call(Undo(by="claude", apply=True))
    assert history.read_files() == {"a.md": b"a", "b.md": b"b"}


def test_word_diff_reproduces_both_texts():
    generator = random.Random(0)
    words = ["alpha", "beta", " ", " ", "我", "们", "。", "é"]
    for _ in range(300):
        old, new = ("".join(generator.choices(words, k=generator.randrange(30))) for _ in "12")
        spans = [span for hunk in diff_words(old, new) for span in hunk.spans]
        if old != new:
            assert "".join(span.text for span in spans if span.kind != "insert") == old
            assert "".join(span.text for span in spans if span.kind != "delete") == new


def run_until_killed(vault, work, step):
    """Runs `work` in a child that dies before its system call or SQL commit number `step`."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    steps, calls = itertools.count(), (os.pwrite, os.rename, os.unlink, os.ftruncate)

    def before_call(frame, event, function):
        is_commit = event == "call" and frame.f_locals.get("statement") == "COMMIT"
        if (is_commit or (event == "c_call" and function in calls)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        history = LocalHistory(vault)
        sys.setprofile(before_call)
        work(history)
        os._exit(0)
    finally:
        os._exit(1)


def test_kill_at_each_step_of_recording_loses_no_version(vault):
    texts = ["external", "first", "second"]
    for step in itertools.count():
        path, log = f"note {step}.md", vault.root.with_name(f"acknowledged {step}")
        log.touch()

        def work(history, path=path, log=log):
            vault.write_file(path, texts[0])
            for text, caller in zip(texts[1:], (CLAUDE, CODEX), strict=True):
                history.write(path, text, caller)
                log.write_text(log.read_text() + ".")
            history.store.unlink(path, caller=CLAUDE)
            history.service.archive.flush()

        was_killed = run_until_killed(vault, work, step)
        with closing(LocalHistory(vault)) as history:
            versions, saves = history.read_versions(path), len(log.read_text())
        assert (
            versions[: saves + 1]
            == [*zip(("external", "claude", "codex"), texts, strict=True)][: saves + 1]
        )
        assert len(versions) <= 4
        if not was_killed:
            break
    assert step > 8


def test_kill_at_each_step_of_an_undo_is_completed_by_repeating_it(make_vault):
    for step in itertools.count():
        vault = make_vault({f"{name}.md": f"{name}\n\nend\n" for name in "abc"}, name=f"v{step}")
        with closing(LocalHistory(vault)) as history:
            history.write("a.md", "changed\n\nend\n", CLAUDE)
            history.write("a.md", "changed\n\nend\nlater\n", CODEX)
            history.write("b.md", "changed and moved", CLAUDE)
            history.store.rename("b.md", "moved.md", caller=CLAUDE)
            history.store.unlink("c.md", caller=CLAUDE)
            history.write("new.md", "new", CLAUDE)
        undo = Undo(by="claude", apply=True)
        was_killed = run_until_killed(vault, lambda child, undo=undo: child.call(undo), step)
        with closing(LocalHistory(vault)) as history:
            assert history.call(undo).overlaps == []
            expected = {f"{name}.md": f"{name}\n\nend\n".encode() for name in "bc"}
            assert history.read_files() == expected | {"a.md": b"a\n\nend\nlater\n"}
            assert history.read_versions("new.md")[0] == ("claude", "new")
        if not was_killed:
            break
    assert step > 8


def test_damaged_database_is_set_aside_and_a_newer_format_is_left_alone(vault):
    vault.write_file("note.md", "text")
    LocalHistory(vault).close()
    path = vault.home.state / "history/versions.sqlite"
    path.write_bytes(b"\xa5" * path.stat().st_size)
    with closing(LocalHistory(vault)) as history:
        assert history.read_versions("note.md") == [("original", "text")]
        assert len(history.service.archive.list_damaged_files()) == 1
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    vault.run_cli("store", "Saves still work")
    assert "needs a newer vaultfs" in vault.run_cli("status").stdout
    assert path.read_bytes() == before


def test_frozen_format_opens(vault):
    """The fixture has two versions in its database, and an edit and a deletion in its journal."""
    shutil.copytree(FIXTURE_DIRECTORY / "history-1", vault.home.state / "history")
    with closing(LocalHistory(vault)) as history:
        assert history.read_versions("计划/plan.md") == [
            ("claude", "first\n"),
            ("codex", "second\n"),
            ("obsidian", "third\n"),
            ("claude", "third\n"),
        ]
        history.call(Restore("计划/plan.md"))
    assert vault.read("计划/plan.md") == "third\n"


def test_large_directory_move_keeps_each_history_and_an_unrecorded_change(history, vault):
    for number in range(120):
        history.write(f"old/{number}.md", f"Note {number}\n", CLAUDE)
    history.write("old0/sibling.md", "Sibling\n", CLAUDE)
    vault.write_file("old/7.md", "Changed by another program\n")

    async def move_directory():
        history.store.rename("old", "new", caller=CODEX)

    trio.run(move_directory)
    assert history.service.archive.pending[-1].kind == "move_directory"
    history.service.archive.close()  # the next history replays the journal
    with closing(LocalHistory(vault)) as reopened:
        assert reopened.read_versions("new/9.md") == [("claude", "Note 9\n"), ("codex", "Note 9\n")]
        assert reopened.read_versions("new/7.md")[-1][1] == "Changed by another program\n"
        assert len(reopened.read_versions("old0/sibling.md")) == 1
        reopened.call(Undo(by="codex", apply=True))
        assert vault.read("old/9.md") == "Note 9\n"
