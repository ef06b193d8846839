"""Every operation, for an agent whose owner has hidden some paths and made others read-only."""

import json
import os
import time
import unicodedata

import pytest

from tests.support.operations import OPERATIONS
from tests.support.sandbox import OWNER, SandboxVault, wait_until
from vaultfs.core.caller import PANEL_CLIENT, Caller
from vaultfs.core.config import load_config, parse_config
from vaultfs.core.errors import Forbidden, InvalidInput, NotFound, VaultError
from vaultfs.core.restrictions import build_restrictions
from vaultfs.daemon.authorization import RESTRICTION_AWARE_OPERATIONS, Authorizer
from vaultfs.protocol.client import Client
from vaultfs.protocol.operations.daemon import Status
from vaultfs.protocol.operations.history import History
from vaultfs.protocol.operations.links import Move
from vaultfs.protocol.operations.notes import Delete, Edit, Show, Store

AGENT = Caller(interface="mcp")
AGENTS = {
    "mcp": AGENT,
    "scoped": Caller(interface="hook", client="claude", agent="claude", session="s1"),
    "token": Caller(interface="web", client="laptop"),
}
SECRET_WORD = "pangolin"
CONFIG = """
[agents]
hidden = ["private/", "Work/Café", "Diary.md", "journal/2027-01-02.md", "sessions/vip", "Later"]
read_only = ["./Reference", "kb/decisions", "kb/preferences"]
"""
PNG_BYTES = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff"
HIDDEN_TEXT = (
    f"---\ntype: task\nproject: {SECRET_WORD}\ntags: [{SECRET_WORD}]\nimportance: 1\n"
    "supersedes: '[[Old]]'\nblocks: '[[Hub]]'\n---\n"
    f"# The {SECRET_WORD} migration\nSee [[Hub]], [[Orphan]] and [[{SECRET_WORD} gap]].\n"
    f"- [ ] Feed the {SECRET_WORD}\n"
)
VISIBLE_FILES = {
    "Hub.md": "---\ntype: task\nrefs: '[[Salary]]'\n---\nThe migration of [[Salary]], [[Plan]], "
    "[[Old]] and ![[scan.png]].\n- [ ] Review the migration\n",
    "Old.md": "An old migration.\n",
    "Orphan.md": "Another migration.\n",
    "Private notes/Plan.md": "The visible migration plan.\n",
    "Work/Open.md": "Work in the open.\n",
    "Reference/Rules.md": "Rules for the [[Hub]].\n",
    "kb/decisions/Chosen.md": "A decision.\n",
}
HIDDEN_FILES = {
    "Private/Salary.md": HIDDEN_TEXT,
    "Private/Plan.md": HIDDEN_TEXT,
    "Private/Habit.md": f"---\ntype: preference\n---\nAlways mention the {SECRET_WORD}.\n",
    "Private/scan.png": PNG_BYTES,
    "Private/Board.canvas": json.dumps({"nodes": [{"type": "text", "text": HIDDEN_TEXT}]}),
    unicodedata.normalize("NFD", "Work/CAFÉ/Menu.md"): HIDDEN_TEXT,
    "Diary.md": HIDDEN_TEXT,
    "Diary (conflict 2027-01-02 103000).md": HIDDEN_TEXT,
    "journal/2027-01-02.md": HIDDEN_TEXT,
    f"Private/{SECRET_WORD} trashed.md": HIDDEN_TEXT,
    f".trash/{SECRET_WORD} adopted.md": HIDDEN_TEXT,
}
HIDDEN_NAMES = (
    *("Salary", "Private/Salary.md", "private/salary", "Work/../Private/Salary.md", "Menu"),
    *("./Diary.md", "Private/Board.canvas", "Private", "link/Salary.md", "Work/Café/Menu.md"),
    *(f"{SECRET_WORD} trashed", f".trash/{SECRET_WORD} trashed.md", f"{SECRET_WORD} adopted"),
    *(f"The {SECRET_WORD} migration", f".trash/{SECRET_WORD} adopted.md"),
    "Diary (conflict 2027-01-02 103000).md",
)
CONVERSATION = {"host": "claude", "session": "s1", "project": "vip", "turns": [["user", "Hi", 1]]}


def list_note_arguments(*visible_names, **arguments):
    return [{"note": name, **arguments} for name in (*visible_names, *HIDDEN_NAMES)]


# The arguments for each operation that an agent may run. None of these calls changes a file.
CALLS = {
    "recall": [
        {},
        {"query": "migration", "all": True},
        {"query": "migration", "project": "shop"},
        {"query": "migration", "scope": "global"},
        {"query": SECRET_WORD},
        {"query": "pangolim", "project": "shop"},
        {"query": f"some tag:{SECRET_WORD} words"},
        {"query": "path:Private/"},
        {"query": "/pango.+/"},
        {"folder": "Private"},
    ],
    "similar": list_note_arguments("Hub"),
    "show": list_note_arguments("Hub", "Old", "Plan"),
    "show_part": list_note_arguments("Hub"),
    "links": list_note_arguments("Hub", "Old", "Plan"),
    "expand": list_note_arguments("Hub"),
    "read_surroundings": list_note_arguments("Hub", "Old"),
    "read_image": [{"note": "Hub", "path": "Private/scan.png"}],
    "history": list_note_arguments("Hub"),
    "diff": list_note_arguments(),
    "show_version": list_note_arguments(version="1"),
    "restore": list_note_arguments(),
    "edit": list_note_arguments("Rules", operation="append", text="More"),
    "update": list_note_arguments("Rules", checksum="0", body="New"),
    "delete": list_note_arguments("Rules"),
    "move": [
        *({"source": name, "target": "Taken.md"} for name in (*HIDDEN_NAMES, "Rules", "Work")),
        *(
            {"source": "Old", "target": target}
            for target in ("Private", "PRIVATE/Plan.md", "x/../Later/", "Reference/", "Diary")
        ),
        {"source": "Private notes", "target": "Later"},
    ],
    "store": [
        {"content": "New", "supersedes": ["Salary"]},
        {"content": "New", "supersedes": ["Rules"]},
        {"content": "New", "title": "Chosen", "type": "decision"},
    ],
    "write_memory_file": [{"text": "New", "checksum": "0"}],
    "append_journal": [{"text": "New", "date": "2027-01-02"}],
    "read_journal": [{"date": "2027-01-02"}],
    "consolidate": [{"conversation": CONVERSATION}],
    "capture": [{"conversation": CONVERSATION}],
    "transcript_offset": [{"session": "s1", "transcript": 1}],
    "inject": [{"moment": "start", "prompt": f"the {SECRET_WORD} migration", "deadline": 2**33}],
    "project_tasks": [{"project": SECRET_WORD}],
    "record_refusal": [{"required_access": "manage"}],
    "wait": [{"keyword": True}],
    **dict.fromkeys(("changes", "list_trash", "list_journal", "read_memory_file"), ({},)),
    **dict.fromkeys(("latest", "stats", "list_tasks", "find_link_gaps"), ({},)),
    **dict.fromkeys(("rescan", "keep_running", "has_hidden_paths"), ({},)),
}
VOLATILE_FIELDS = ("time", "modified", "version", "vault_name")


def create_vault(root, files):
    vault = SandboxVault(root, config=CONFIG + "[search]\nembeddings = 'none'\n")
    for index, (path, content) in enumerate(files.items()):
        vault.write_file(path, content)
        os.utime(root / path, (1.7e9 + index, 1.7e9 + index))
    (root / "link").symlink_to("Private")
    vault.wait()
    return vault


@pytest.fixture(scope="module")
def vault(sandbox):
    vault = create_vault(sandbox / "vault", VISIBLE_FILES | HIDDEN_FILES)
    vault.call(Edit(note="Private/Salary.md", operation="append", text="A raise."))
    vault.call(Delete(f"Private/{SECRET_WORD} trashed.md"))
    vault.wait()
    return vault


@pytest.fixture(scope="module")
def control_vault(sandbox):
    """The same vault, in which the hidden files have never existed."""
    return create_vault(sandbox / "control", VISIBLE_FILES)


def get_outcome(vault, caller, name, arguments):
    try:
        result = Client(vault.root, caller).call_json(name, arguments)
    except VaultError as error:
        return error.code, str(error)
    return json.loads(
        json.dumps(result),
        object_hook=lambda fields: {k: v for k, v in fields.items() if k not in VOLATILE_FIELDS},
    )


def read_files(vault):
    paths = (path for path in vault.root.rglob("*") if ".vaultfs" not in path.parts)
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_is_denied_or_cannot_tell_hidden_from_missing(vault, control_vault, name):
    if OPERATIONS[name] not in RESTRICTION_AWARE_OPERATIONS:
        operation = OPERATIONS[name](**dict.fromkeys(OPERATIONS[name].__struct_fields__))
        with pytest.raises(Forbidden, match=f"'{name}' is denied .* `agents.hidden`"):
            Authorizer(vault.home).apply_restrictions(OWNER, "", operation, get_restrictions())
        return
    before = read_files(vault)
    for caller in AGENTS.values():
        for arguments in CALLS[name]:
            actual = get_outcome(vault, caller, name, arguments)
            assert actual == get_outcome(control_vault, caller, name, arguments), arguments
    vault.wait()
    assert read_files(vault) == before


def get_restrictions():
    return build_restrictions(parse_config(CONFIG.encode(), "config").agents)


def test_owner_sees_what_agents_do_not(vault):
    for caller in (OWNER, Caller(interface="web", client=PANEL_CLIENT)):
        assert SECRET_WORD in vault.call(Show("Salary"), caller).body
        assert vault.call(Show("Old"), caller).status == "superseded"
    assert vault.call(Show("Old"), AGENT).status == "active"
    assert vault.call(Show("Rules"), AGENT).body == VISIBLE_FILES["Reference/Rules.md"]
    with pytest.raises(Forbidden, match="ask the vault's owner"):
        vault.call(Status(), AGENT)
    notices = vault.call(Status()).notices
    assert any("'Later' is restricted" in notice for notice in notices)
    assert not any("Café" in notice or "private" in notice for notice in notices)


def test_move_rewrites_no_protected_note_and_names_no_hidden_one(vault):
    before = read_files(vault)
    moved = vault.call(Move("Hub", "Work/Centre.md"), AGENT)
    assert (moved.updated, list(moved.skipped)) == ([], ["Reference/Rules.md"])
    vault.wait()
    vault.call(Move("Centre", "Hub.md"), AGENT)
    assert read_files(vault) == before


def test_history_omits_the_versions_from_a_hidden_directory(vault):
    vault.write_file("Private/Draft.md", f"About the {SECRET_WORD}")
    vault.wait()
    vault.call(Edit(note="Draft", operation="replace_text", old_text=SECRET_WORD, text="release"))
    vault.call(Move("Draft", "Draft.md"))
    assert [v.path for v in vault.call(History("Draft"), AGENT).versions] == ["Draft.md"]
    vault.call(Move("Draft", "Private/"))
    with pytest.raises(NotFound):
        vault.call(History("Draft.md"), AGENT)


def test_agent_can_delete_and_restore_its_own_note(vault):
    path = vault.call(Store(content="Temporary"), AGENT).path
    vault.call(Delete(path), AGENT)
    assert Client(vault.root, AGENT).call_json("restore", {"note": path})["path"] == path


def test_supersedes_property_does_not_stamp_a_read_only_note(vault):
    text = "---\nsupersedes: '[[Rules]]'\n---\nNew rules"
    note = vault.call(Show("Open"))
    arguments = {"note": "Open", "checksum": note.checksum, "text": text}
    Client(vault.root, AGENT).call_json("update", arguments)
    vault.wait()
    assert vault.read("Reference/Rules.md") == VISIBLE_FILES["Reference/Rules.md"]


def test_learning_does_not_write_in_a_read_only_directory(vault):
    turns = [["user", "From now on, always indent with tabs.", time.time()]]
    conversation = CONVERSATION | {"session": "s2", "project": "shop", "turns": turns}
    client = Client(vault.root, AGENT)
    assert client.call_json("consolidate", {"conversation": conversation})["added"] == 1
    vault.wait()
    assert not (vault.root / "kb/preferences").exists()
    assert [job["outcome"] for job in vault.client.call_json("list_jobs", {})["jobs"]] == [
        "1 dropped"
    ]


def test_generated_page_omits_hidden_notes(vault):
    vault.write_file("MEMORY.md", "<!-- vaultfs:begin memories -->\n<!-- vaultfs:end -->\n")
    vault.wait()
    assert "Hub" in vault.read("MEMORY.md") and SECRET_WORD not in vault.read("MEMORY.md")


def test_restriction_follows_a_rename_by_the_owner(vault):
    vault.call(Move("Work", "Job"))
    vault.call(Move("Diary.md", "Log.md"))
    (vault.root / "Reference").rename(vault.root / "Rules 1.0")
    (vault.root / "Log.md").rename(vault.root / "Log.md~")
    (vault.root / "Log.md~").rename(vault.root / "Log.md")
    wait_until(lambda: "Rules 1.0" in vault.home.config_file.read_text())
    vault.wait()
    for name in ("Menu", "Log.md"):
        with pytest.raises(NotFound):
            vault.call(Show(name), AGENT)
    with pytest.raises(Forbidden):
        vault.call(Delete("Rules"), AGENT)
    assert vault.call(Show("Open"), AGENT).path == "Job/Open.md"
    hidden = load_config(vault.home.config_file).agents.hidden
    assert hidden[-3:] == ("Later", "Job/Café", "Log.md")


@pytest.mark.parametrize(
    "path", ["", "/", ".", "../x", "a/../b", "~/vault/a", "/home/a/vault/b", "a\\b", "a/**"]
)
def test_path_that_would_match_nothing_is_rejected(path):
    with pytest.raises(InvalidInput):
        parse_config(f"[agents]\nhidden = [{json.dumps(path)}]".encode(), "config")
