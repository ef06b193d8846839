import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

from indexer import hints, record, service
from indexer.api import Query
from tests.support.indexing import WordEmbedder
from tests.support.sandbox import CHECKOUT, wait_until
from vaultfs.store.adoption import TEMPLATE_DIRECTORY


def test_restart_reads_only_changed_notes(create_vault):
    vault = create_vault({"same.md": "walrus", "edited.md": "walrus", "gone.md": "walrus"})
    vault.stop()
    vault.write("edited.md", "narwhal", hint=False)
    vault.write("new.MD", "walrus", hint=False)
    (vault.root / "gone.md").unlink()
    vault.start()
    assert sorted(vault.reads) == ["edited.md", "new.MD"]
    assert sorted(vault.find("walrus")) == ["new.MD", "same.md"]


@pytest.mark.parametrize("caller", ["search", "wait"])
def test_slow_note_is_deferred_until_a_caller_needs_it(create_vault, monkeypatch, caller):
    vault = create_vault({"log.md": "walrus"}, embedder=WordEmbedder())
    monkeypatch.setattr(hints, "_MIN_COST_SECONDS", 0)
    monkeypatch.setattr(hints, "_COOLDOWN_FACTOR", 1e9)
    vault.write("log.md", "walrus\nseal")
    vault.wait()
    vault.reads.clear()
    vault.write("log.md", "walrus\nseal\nnarwhal")
    vault.write("other.md", "orca")
    wait_until(lambda: "other.md" in vault.reads)
    assert "log.md" not in vault.reads
    if caller == "wait":
        progress = vault.wait()
        assert (progress.pending_keywords, progress.pending_vectors) == (0, 0)
        assert "log.md" in vault.reads
    assert vault.find("narwhal", mode="keyword") == ["log.md"]


def test_deferred_note_is_indexed_when_its_cooldown_ends(create_vault, monkeypatch):
    vault = create_vault()
    monkeypatch.setattr(hints, "_MIN_COST_SECONDS", 0)
    monkeypatch.setattr(hints, "_COOLDOWN_FACTOR", 100)
    vault.write("log.md", "walrus")
    vault.find("walrus")
    vault.reads.clear()
    vault.write("log.md", "walrus\nseal")
    wait_until(lambda: "log.md" in vault.reads)


def test_directory_hint_covers_its_contents(create_vault):
    vault = create_vault({"a/b/c.md": "walrus", "a/picture.png": b"\x89PNG"})
    (vault.root / "a").rename(vault.root / "z")
    vault.index.notify_changed(["a", "z"])
    assert vault.index.query_graph(lambda graph: set(graph.files)) == {"z/b/c.md", "z/picture.png"}
    assert vault.find("walrus") == ["z/b/c.md"]


def test_check_reports_unhinted_changes_and_rescan_repairs_them(create_vault):
    vault = create_vault({"edited.md": "one", "gone.md": "two"})
    vault.write("edited.md", "three", hint=False)
    vault.write("new.md", "four", hint=False)
    (vault.root / "gone.md").unlink()
    assert sorted(line.split(":")[0] for line in vault.index.check()) == [
        "edited.md",
        "gone.md",
        "new.md",
    ]
    vault.index.rescan()
    assert vault.index.check() == []


def test_search_omits_note_deleted_without_hint(create_vault):
    vault = create_vault({"a.md": "walrus"})
    (vault.root / "a.md").unlink()
    assert vault.find("walrus") == []


def test_hidden_files_and_symlinks_are_not_indexed(create_vault, tmp_path):
    (tmp_path / "outside.md").write_text("walrus")
    vault = create_vault({".trash/a.md": "walrus", "a/.b.md": "walrus", "c.txt": "walrus"})
    (vault.root / "link.md").symlink_to(tmp_path / "outside.md")
    (vault.root / "loop").symlink_to(tmp_path)
    os.mkfifo(vault.root / "pipe.md")
    vault.index.notify_changed(
        [".trash/a.md", "link.md", "loop", "loop/outside.md", "pipe.md", "../x.md"]
    )
    vault.index.rescan()
    assert vault.reads == []


def test_unusual_file_names_survive_restart(create_vault):
    names = [os.fsdecode(b"caf\xe9.md"), "cafe\u0301.md", "x" * 252 + ".md", "d/" * 60 + "a.md"]
    vault = create_vault(dict.fromkeys(names, "walrus"), embedder=WordEmbedder())
    vault.stop()
    assert vault.start().pending_vectors == 0
    assert vault.reads == []
    assert sorted(vault.find("walrus")) == sorted(names)


def test_invalid_note_is_reported_and_others_are_indexed(create_vault, monkeypatch):
    def mask(data):
        if data == b"denied":
            raise PermissionError(13, "Permission denied")
        return b"%d" % int(data) if data == b"private words" else data

    monkeypatch.setattr(record, "MAX_CHARACTERS", 100)
    vault = create_vault()
    vault.mask = mask
    files = {"a.md": "denied", "b.md": "private words", "c.md": "---\na: [\n---\nwalrus"}
    for path, text in (files | {"d.md": "walrus " * 50}).items():
        vault.write(path, text)
    problems = vault.wait().problems
    assert sorted(problems) == ["a.md", "b.md", "c.md", "d.md"]
    assert "private" not in problems["b.md"]
    assert sorted(vault.find("walrus")) == ["c.md", "d.md"]
    vault.write("a.md", "fine")
    assert "a.md" not in vault.wait().problems


@pytest.mark.parametrize("leaves_directory", [False, True])
def test_missing_vault_keeps_index(create_vault, leaves_directory):
    vault = create_vault({".vaultfs/vault.json": "{}", "a.md": "walrus"})
    moved = vault.root.rename(vault.root.with_name("away"))
    if leaves_directory:
        vault.root.mkdir()
    vault.index.notify_changed(["a.md", ""])
    assert vault.wait().notes == 1
    vault.stop()
    progress = vault.start()
    assert progress.notes == 1
    assert "missing" in progress.degraded
    shutil.rmtree(vault.root, ignore_errors=True)
    moved.rename(vault.root)
    assert vault.wait().degraded is None
    assert vault.reads == []


def test_search_during_rebuild_returns_partial_results(create_vault, monkeypatch):
    monkeypatch.setattr(service, "_SCAN_WAIT_SECONDS", 0.05)
    vault, finish = (
        create_vault({f"{number}.md": "slow" for number in range(500)}),
        threading.Event(),
    )
    vault.mask = lambda data: (data == b"slow" and finish.wait(0.2), data)[1]
    vault.index.rebuild()
    vault.write("saved.md", "walrus")
    results = vault.search("walrus")
    finish.set()
    assert [hit.note.path for hit in results.hits] == ["saved.md"]
    assert "being indexed" in results.degraded
    assert vault.wait().notes == 501


def test_withheld_notes_are_excluded_until_next_call(create_vault):
    vault = create_vault({"a.md": "walrus", "b.md": "walrus"})
    vault.index.withhold(["a.md"])
    vault.index.rescan()
    assert (
        vault.find("walrus") == vault.index.query_graph(lambda graph: list(graph.notes)) == ["b.md"]
    )
    vault.index.withhold(["b.md"])
    assert vault.find("walrus") == ["a.md"]
    assert vault.index.check() == []


def test_purge_erases_every_byte_of_deleted_note(create_vault):
    vault = create_vault({"Quokka.md": "# Wombat\n\nnumbat", "b.md": "stays " * 99})
    vault.delete("Quokka.md")
    vault.wait()
    assert (
        vault.index.find_deleted_data(["numbat"], [])
        == vault.index.find_deleted_data([], ["Quokka.md"])
        == ["whoosh"]
    )
    assert vault.index.find_deleted_data(["stays"], ["b.md"]) == []
    vault.index.purge()
    assert vault.index.find_deleted_data(["numbat"], ["Quokka.md"]) == []
    assert not any(
        word in vault.read_state_bytes().lower() for word in (b"quokka", b"wombat", b"numbat")
    )
    assert vault.find("stays") == ["b.md"]


@pytest.mark.parametrize("by_restart", [False, True])
def test_policy_change_purges_newly_masked_text(create_vault, by_restart):
    vault = create_vault({"a.md": "# Call numbat\n\nsoon", "b.md": "stays " * 99})
    vault.mask = lambda data: data.replace(b"numbat", b"xxxxxx")
    if by_restart:
        vault.stop()
        vault.start(policy_hash="two")
    else:
        vault.index.remask("two")
        vault.wait()
    assert b"numbat" not in vault.read_state_bytes()
    assert vault.search("soon").hits[0].note.title == "Call xxxxxx"
    vault.stop()
    vault.start(policy_hash="two")
    assert vault.reads == []


def test_snippet_is_masked_without_masking_the_note_again(create_vault):
    vault = create_vault()
    vault.mask = lambda data: data.replace(b"numbat", b"xxxxxx")
    vault.write("a.md", "call numbat")
    vault.write("b.md", "call home")
    vault.wait()
    vault.reads.clear()
    assert {hit.snippet for hit in vault.search("call").hits} == {"call xxxxxx", "call home"}
    vault.stop()
    vault.start()
    assert {hit.snippet for hit in vault.search("call").hits} == {"call xxxxxx", "call home"}
    assert vault.reads == [] and b"numbat" not in vault.read_state_bytes()
    vault.write("b.md", "call numbat", hint=False)
    assert {hit.snippet for hit in vault.search("call").hits} == {"call xxxxxx"}


def run_python(code, *arguments, prefix=(), **options):
    command = [*prefix, sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, **options)


PRELUDE = """
import sys
from pathlib import Path
from tests.support.indexing import IndexedVault, WordEmbedder
base = Path(sys.argv[1])
"""


def test_keyword_search_without_model_imports_no_heavy_library(tmp_path):
    code = """
vault = IndexedVault(base, {"a.md": "walrus"}, embedder="default")
vault.index.purge()
print(vault.find("walrus"), vault.find("walrus", mode="vector"), vault.search("walrus").degraded)
print({"chromadb", "onnxruntime"} & sys.modules.keys())
"""
    answer, heavy = run_python(PRELUDE + code, tmp_path).communicate()[0].splitlines()
    assert answer.startswith("['a.md'] ['a.md'] the model")
    assert "HF_HUB_OFFLINE" in answer
    assert heavy == "set()"


def test_index_is_consistent_after_sigkill(create_vault):
    code = """
vault = IndexedVault(base, embedder=WordEmbedder())
print(flush=True)
for number in range(10**9):
    vault.write(f"{number % 7}.md", f"car {number}")
    vault.wait() if number % 4 else vault.index.purge()
"""
    vault = create_vault({f"{number}.md": "car" for number in range(7)}, embedder=WordEmbedder())
    for delay in (0.07, 0.3, 0.55):
        vault.stop()
        with run_python(PRELUDE + code, vault.root.parent) as child:
            assert child.stdout.readline()
            time.sleep(delay)
            child.kill()
        assert vault.start().degraded is None
        assert vault.index.check() == []
        assert len(vault.find("automobile")) >= 6  # the kill may have emptied one


def test_indexing_recovers_from_full_state_disk(tmp_path):
    code = """
import os, subprocess
(base / "state").mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "none", base / "state"], check=True)
vault = IndexedVault(base, {"a.md": "car"}, embedder=WordEmbedder())
with open(base / "state" / "filler", "wb", buffering=0) as filler:
    filler.write(bytes(48 << 20))
vault.write("b.md", "car")
print(vault.wait().degraded, sorted(vault.find("car")), sep="\\n")
vault.stop()
print(vault.start().notes, sorted(vault.find("car")))
os.remove(base / "state" / "filler")
print(vault.wait().degraded, sorted(vault.find("automobile")), vault.index.check())
"""
    child = run_python(PRELUDE + code, tmp_path, prefix=["unshare", "--map-root-user", "--mount"])
    assert child.communicate()[0].splitlines() == [
        "saving the keyword index failed: No space left on device",
        "['a.md', 'b.md']",
        "2 ['a.md', 'b.md']",
        "None ['a.md', 'b.md'] []",
    ]


def test_vector_mode_reports_disabled_vectors(create_vault):
    index = create_vault({"a.md": "walrus"}).index
    assert index.search(Query(text="walrus")).degraded is None
    assert "turned off" in index.search(Query(text="walrus", mode="vector")).degraded


def test_template_directories_are_indexed_but_not_searched(create_vault):
    core, templater = ".obsidian/templates.json", ".obsidian/plugins/templater-obsidian/data.json"
    files = dict.fromkeys(("Meta/Forms/a.md", "Meta/Forms 2/b.md", "模板/c.md"), "Agenda")
    settings = {core: '{"folder": "meta/forms/"}', templater: '{"templates_folder": "模板"}'}
    vault = create_vault(files | settings)
    assert (vault.find("agenda"), vault.wait().notes) == (["Meta/Forms 2/b.md"], 3)
    vault.write(core, '{"folder": "/"}', hint=False)
    vault.write(templater, '{"templates_folder": null}', hint=False)
    vault.index.rescan()
    assert (set(vault.find("agenda")), vault.index.check()) == (files.keys(), [])


def test_default_template_directory_hides_only_notes_with_variables(create_vault):
    settings = ".obsidian/templates.json"
    files = {"templates/Mail.md": "Dear customer", "templates/Day.md": "Dear {{date}}"}
    vault = create_vault(files | {settings: (TEMPLATE_DIRECTORY / settings).read_bytes()})
    assert vault.find("dear") == ["templates/Mail.md"]


def test_remask_does_not_block_progress_or_wait(create_vault):
    vault = create_vault({"a.md": "# Call numbat"})
    released = threading.Event()

    def mask_when_released(data):
        assert released.wait(60)
        return data.replace(b"numbat", b"xxxxxx")

    vault.mask = mask_when_released
    try:
        vault.index.remask("two")
        assert vault.index.get_progress().pending_keywords
        assert vault.index.wait(vectors=False, timeout=0.05).pending_keywords
    finally:
        released.set()
    assert not vault.wait().pending_keywords
    assert b"numbat" not in vault.read_state_bytes()


def test_results_tell_whether_another_project_exists(create_vault):
    vault = create_vault({"a.md": "walrus", "b.md": "---\nproject: shop\n---\nwalrus"})
    assert not vault.search("walrus", project="shop").has_other_projects
    vault.write("c.md", "---\nproject: blog\n---\nnarwhal")
    assert vault.search("walrus", project="shop").has_other_projects
    assert not vault.search("walrus").has_other_projects
