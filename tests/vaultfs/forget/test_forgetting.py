"""Forget through a real daemon. The tests share one vault, so each uses unique words."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support.forgetting import (
    forget,
    get_actions,
    list_sealed_values,
    preview,
    read_vault_files,
    recall_paths,
)
from tests.support.mounting import mount_vault
from tests.support.sandbox import find_files_containing
from tests.support.secrets import make_fake_private_key, make_fake_token
from vaultfs.agents.capture.session_note import Turn, parse_turns, render_turn
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from vaultfs.core.project import get_project_name, list_registered_projects
from vaultfs.protocol.operations.audit import ReadAudit
from vaultfs.protocol.operations.daemon import AddTemplate, Check
from vaultfs.protocol.operations.forget import ConfirmForget, Intent, PreviewForget
from vaultfs.protocol.operations.notes import AppendJournal, Delete, Show, Store
from vaultfs.protocol.operations.redaction import Reveal

ADMIN = Caller(interface="mcp", role="admin")


@pytest.fixture(scope="module")
def vault(shared_vault):
    shared_vault.call(AddTemplate())
    return shared_vault


def put_files(vault, files):
    for path, content in files.items():
        vault.write_file(path, content)
    vault.wait()


def test_note_is_erased_with_copies_links_and_index_entries(vault):
    line = "The quokka merger closes on the ninth of March.\n"
    copies = [
        "Quokka deal (conflict 2027-01-02 103000).md",
        "Quokka deal.sync-conflict-20270102-103000-ABCDEF7.md",
        "Quokka deal (Conflicted copy laptop (2) 202701021030).md",
        "Quokka deal (conflicted copy 2027-01-02 103000).md",
        "Quokka deal (Kim's conflicted copy 2027-01-02).md",
        ".Trash-1000/files/Quokka deal.md",
        ".Trash-1000/info/Quokka deal.md.trashinfo",
        ".Trash/1000/files/Quokka deal.2.md",
        ".Quokka deal.md.swp",
        "Quokka deal.md~",
        ".trash/Quokka deal.md",
        ".trash/Quokka deal 2.md",
    ]
    workspace = {
        "main": [
            {
                "state": {
                    "type": "markdown",
                    "state": {"file": "Quokka deal.md"},
                    "title": "Quokka deal",
                }
            }
        ],
        "lastOpenFiles": ["Quokka deal.md", "Agenda.md"],
    }
    put_files(
        vault,
        {
            **dict.fromkeys(copies, line),
            "Quokka deal.md": f"---\nimportance: 0.9\n---\n{line}",
            ".trash/Quokka deal 3.md.txt": "another file\n",
            "Other.md": "",
            "Agenda.md": '---\nrefs:\n  - "[[Quokka deal]]"\n  - "[[Other]]"\n---\n'
            "- [[Quokka deal]]\n- Read [the papers](Quokka%20deal.md) first\n",
            ".obsidian/workspace.json": json.dumps(workspace),
        },
    )
    assert "Quokka" in vault.read("MEMORY.md")
    assert recall_paths(vault, "merger") == ["Quokka deal.md"]
    before = read_vault_files(vault)

    previewed = preview(vault, note="quokka deal")
    assert read_vault_files(vault) == before
    assert find_files_containing("uokka", vault.home.state / "forget") == []
    assert get_actions(previewed.notes) == {"Quokka deal.md": "erase"}
    assert get_actions(previewed.others) == dict.fromkeys(copies, "erase") | dict.fromkeys(
        ("Agenda.md", "MEMORY.md", ".obsidian/workspace.json"), "rewrite"
    )
    for location in ("git history", ".stversions", "File recovery", "transcripts"):
        assert location in " ".join(previewed.unreachable)

    outcome = vault.call(ConfirmForget(previewed.plan))
    assert (outcome.erased, outcome.rewritten, outcome.traces) == (len(copies) + 1, 3, [])
    assert vault.read("Agenda.md") == '---\nrefs:\n  - "[[Other]]"\n---\n- Read the papers first\n'
    assert json.loads(vault.read(".obsidian/workspace.json"))["lastOpenFiles"] == ["Agenda.md"]
    (vault.root / ".trash/Quokka deal 3.md.txt").unlink()  # not a copy, so it was kept
    forget(vault, note=".trash/Quokka deal 3.md.txt")  # now only the history has it
    assert vault.find_traces("uokka") == []
    assert recall_paths(vault, "merger", all=True) == []
    assert len(vault.call(ReadAudit(action="forget", note="Quokka deal.md")).records) == 1
    assert os.listdir(vault.home.state / "forget") == ["seen.json"]
    with pytest.raises(NotFound):
        vault.call(ConfirmForget(previewed.plan))


def test_text_erases_notes_by_title_and_passages_elsewhere(vault):
    put_files(
        vault,
        {
            "About Zanzibar.md": "Spice trade.\n",
            "titled.md": "# Trip to zanzibar\n\nPack light.\n",
            "lone.md": "---\ntags: [trip]\n---\n# Lone\n\nOnly ZANZIBAR here.\n",
            "journal/2026-03-01.md": "- dentist\r\n- booked Zanzibar\r\n- gym\r\n",
            "wide.md": "first\nZanzibar again\nlast\n".encode("utf-16"),
            "list.txt": "milk\nzanzibar cloves\n",
            "zanzibar.png": b"\x89PNG\r\n\x1a\n\0\0\xff",
            ".wide.md.swp": b"b0VIM\0\0\xffzanzibar\0",
            "Zanzibar/map of zanzibar.md": "x\n",
        },
    )
    previewed = forget(vault, text="Zanzibar")
    assert get_actions(previewed.notes) == {
        "About Zanzibar.md": "erase",
        "titled.md": "erase",
        "lone.md": "erase",
        "Zanzibar/map of zanzibar.md": "erase",
        "journal/2026-03-01.md": "rewrite",
        "wide.md": "rewrite",
    }
    assert ["- booked Zanzibar"] in [note.passages for note in previewed.notes]
    assert vault.read("journal/2026-03-01.md") == "- dentist\r\n- gym\r\n"
    assert (vault.root / "wide.md").read_bytes() == "first\nlast\n".encode("utf-16")
    assert vault.read("list.txt") == "milk\n"
    assert vault.find_traces("anzibar") == vault.find_traces("ANZIBAR") == []
    assert recall_paths(vault, "dentist") == ["journal/2026-03-01.md"]


def test_preview_shows_or_counts_every_removed_passage_and_marks_the_match(vault):
    filler = "This sentence is about something else and it stays. " * 6
    files = {
        "many.md": "stays\n" + "".join(f"- {n} Ｇerenuk\n" for n in range(23)),
        "paragraph.md": f"{filler}Then a gerenuk came. The end.\n",
        "record.csv": f"stays\n{'a,' * 500}gerenuk{',b' * 500}\n",
    }
    put_files(vault, files)
    output = vault.run_cli("forget", "--text", "gerenuk").stdout
    assert "- - 19 «Ｇerenuk»\n    and 3 more passages\n" in output
    assert "- Then a «gerenuk» came.\n" in output
    assert f"- [750 more characters] {'a,' * 125}«gerenuk»,b" in output
    assert "[757 more characters]\n" in output
    forget(vault, text="gerenuk")
    assert vault.read("paragraph.md") == f"{filler}The end.\n"


def test_preview_masks_a_secret_in_a_removed_passage(vault):
    secret = make_fake_token()
    put_files(vault, {"unredacted.md": f"stays\n密钥 {secret} of the dikdik\n"})
    previewed = forget(vault, text="dikdik")
    [[before, match, after]] = previewed.notes[0].split_passages()
    assert (before[:11], match, after) == ("密钥 REDACTED", "dikdik", "")
    assert secret not in str(previewed)


def test_incidental_matches_are_kept_and_listed(vault):
    unchanged_files = {"Sidaway.md": "# Roads\n\nNorth.\n", "trip.md": "# Florida\n\nA holiday.\n"}
    unchanged_files[".obsidian/plugins/q/main.js"] = "validate()"
    put_files(vault, unchanged_files | {"met.md": "On Friday\nMet Ida's aunt\nSee getIdaNotes\n"})
    previewed = preview(vault, text="Ida")
    assert get_actions(previewed.notes) == {"met.md": "rewrite"}
    left = {file.path: file.reason for file in previewed.left}
    assert left["trip.md"].endswith(": florida, holiday")
    assert vault.call(ConfirmForget(previewed.plan)).traces == []
    assert vault.read("met.md") == "On Friday\n"
    assert {path: vault.read(path) for path in unchanged_files} == unchanged_files
    matching_paths = {
        p for p, data in read_vault_files(vault).items() if b"ida" in (p.encode() + data).lower()
    }
    assert matching_paths == left.keys()


def test_uneditable_files_are_listed_in_preview_and_outcome(vault):
    uneditable_files = {
        "scan.pdf": b"%PDF-1.7\0\xff okapi-herd",
        ".obsidian/plugins/p/main.js": b"okapi-herd",
    }
    put_files(vault, uneditable_files | {".git/objects/x": "okapi-herd"})
    (vault.root / "shortcut").symlink_to("okapi-herd.md")
    previewed = preview(vault, text="okapi-herd")
    assert {file.path for file in previewed.left} == {*uneditable_files, "shortcut"}
    done = vault.run_cli("forget", "--confirm", previewed.plan, "--json", check=False)
    assert done.returncode == 1
    assert set(json.loads(done.stdout)["traces"]) == {*uneditable_files, "shortcut"}
    assert read_vault_files(vault).items() >= uneditable_files.items()


@pytest.mark.parametrize(("text", "encoding"), [("麒麟阁", "gbk"), ("Müller", "cp1252")])
def test_text_in_legacy_encoding_is_listed(vault, text, encoding):
    put_files(vault, {f"{encoding}.txt": f"stays\n{text}\n".encode(encoding)})
    assert [file.path for file in preview(vault, text=text).left] == [f"{encoding}.txt"]


@pytest.mark.parametrize("change", ["edit", "new note", "delete"])
def test_stale_plan_raises_conflict(vault, change):
    word = f"stale{change[0]}word"
    put_files(vault, {f"{change}.md": f"keep\n{word}\n"})
    previewed = preview(vault, text=word)
    if change == "delete":
        vault.call(Delete(f"{change}.md"))
    else:
        vault.write_file("edit.md" if change == "edit" else "newer.md", f"kept\n{word}\n")
    before = read_vault_files(vault)
    with pytest.raises(Conflict):
        vault.call(ConfirmForget(previewed.plan))
    assert read_vault_files(vault) == before


def test_plan_survives_unrelated_changes_and_deletes_overlapping_previews(vault):
    put_files(vault, {"twin.md": "keep\nnarwhal\n"})
    first, second = preview(vault, text="narwhal"), preview(vault, text="NARWHAL")
    vault.call(Store(content="Something unrelated"))
    assert vault.call(ConfirmForget(first.plan)).rewritten == 1
    with pytest.raises(NotFound):
        vault.call(ConfirmForget(second.plan))


def test_derived_notes_are_erased_or_withheld(vault):
    def make_derived_note(sources, text):
        return f"---\nsources: {json.dumps(sources)}\nabout: {text}\n---\n{text}\n"

    put_files(
        vault,
        {
            "Origin.md": "The axolotl account.\n",
            "Second.md": "Something else.\n",
            "Child.md": make_derived_note(["[[Origin]]"], "axolotl, in short"),
            "Grandchild.md": make_derived_note(["Child"], "axolotl, shorter"),
            "Mixed.md": make_derived_note(["[[Origin]]", "[[Second]]"], "axolotl and more"),
            "Cited.md": make_derived_note(
                ["[[Child]]", "https://example.com"], "axolotl on the web"
            ),
            "Of mixed.md": make_derived_note(["[[Mixed]]"], "axolotl at one remove"),
            "Of second.md": make_derived_note(["[[Second]]"], "untouched"),
        },
    )
    assert get_actions(forget(vault, note="Origin").notes) == dict.fromkeys(
        ("Origin.md", "Child.md", "Grandchild.md"), "erase"
    ) | dict.fromkeys(("Mixed.md", "Cited.md", "Of mixed.md"), "withhold")
    assert vault.find_traces("axolotl") == []
    mixed = vault.call(Show("Mixed"))
    assert mixed.properties == {"sources": ["[[Second]]"], "status": "withheld"}
    assert "Mixed.md" not in recall_paths(vault, "mixed")


def test_supersession_chain_is_relinked_or_reactivated(vault):
    old = vault.call(Store(content="Queue on cron", title="Cron", type="decision"))
    original_content = vault.read(old.path)
    vault.call(Store(content="Queue on Redis", title="Redis", supersedes=("Cron",)))
    new = vault.call(Store(content="Queue on Kafka", title="Kafka", supersedes=("Redis",)))
    forget(vault, note="Redis")
    assert recall_paths(vault, "queue") == [new.path]
    assert vault.find_traces("Redis") == []
    forget(vault, note=new.id)
    assert recall_paths(vault, "queue") == [old.path]
    assert vault.read(old.path) == original_content
    vault.wait()
    assert vault.call(Check()).differences == []


def test_trashed_note_is_matched_by_id_not_by_name(vault):
    first = vault.call(Store(content="An early pangolin", title="Animal"))
    vault.call(Delete(first.id))
    second = vault.call(Store(content="A late capybara", title="Animal"))
    forget(vault, note=second.path)
    assert vault.find_traces("capybara") == [] != vault.find_traces("pangolin")
    forget(vault, note=first.path)
    assert vault.find_traces("pangolin") == []


def test_project_selector_erases_only_that_project(vault):
    put_files(
        vault,
        {
            "p1.md": "---\nproject: Kestrel\n---\none\n",
            "p2.md": "---\nproject: kestrel-two\n---\ntwo\n",
            "sessions/kestrel/abc.md": "talk\n",
        },
    )
    assert set(get_actions(forget(vault, project="kestrel").notes)) == {
        "p1.md",
        "sessions/kestrel/abc.md",
    }
    assert not (vault.root / "sessions/kestrel").exists()
    assert "## Kestrel\n" not in vault.read("projects.md")


def test_selectors_are_intersected(vault):
    note = "---\nproject: {}\n---\nstays\nthe ibex\n".format
    put_files(vault, {"i1.md": note("alps"), "i2.md": note("andes")})
    assert get_actions(forget(vault, text="ibex", project="alps").notes) == {"i1.md": "rewrite"}
    assert recall_paths(vault, "ibex") == ["i2.md"]


def test_day_selector_uses_caller_timezone_and_removes_only_its_turns(vault):
    def make_turn(key, day, hour):
        return render_turn(
            Turn(key, "user", f"said {key}", datetime(2020, 5, day, hour, tzinfo=UTC))
        )

    header = b"---\ntype: session\ncreated: 2020-05-01T00:30:00Z\n---\n"
    put_files(
        vault,
        {
            "late.md": "---\ncreated: 2020-05-01T17:00:00Z\n---\nthe second, in Shanghai\n",
            "early.md": "---\ncreated: 2020-05-01T15:00:00Z\n---\nstill the first\n",
            "journal/2020-05-01.md": "first\n",
            "journal/2020-05-02.md": "second\n",
            "sessions/x/long.md": header
            + make_turn("a", 1, 1)
            + make_turn("b", 2, 1)
            + make_turn("c", 3, 1),
        },
    )
    shown = vault.run_json("forget", "--on", "May 2, 2020", env={"TZ": "Asia/Shanghai"})
    assert {note["path"]: note["action"] for note in shown["notes"]} == {
        "late.md": "erase",
        "journal/2020-05-02.md": "erase",
        "sessions/x/long.md": "rewrite",
    }
    assert "no trace" in vault.run_cli("forget", "--confirm", shown["plan"]).stdout
    assert [t.key for t in parse_turns(read_vault_files(vault)["sessions/x/long.md"])] == ["a", "c"]

    partly = preview(vault, before="2020-05-01T16:00", timezone="UTC")
    assert get_actions(partly.notes) == {"early.md": "erase", "sessions/x/long.md": "rewrite"}
    assert [file.path for file in partly.left] == ["journal/2020-05-01.md"]
    assert get_actions(forget(vault, session="long").notes) == {"sessions/x/long.md": "erase"}


def test_midnight_timestamp_is_not_treated_as_a_date(vault):
    midnight = datetime(2019, 7, 2).astimezone()
    note = "---\ncreated: {}\n---\nx\n".format
    put_files(vault, {"sharp.md": note(midnight.isoformat()), "dated.md": note("2019-07-02")})
    previewed = preview(vault, before="2019-07-02T10:00")
    assert get_actions(previewed.notes) == {"sharp.md": "erase"}
    assert [file.path for file in previewed.left] == ["dated.md"]


def test_sealed_value_is_erased_with_its_last_reference(vault):
    own, shared = make_fake_token(), make_fake_token()
    before = list_sealed_values(vault)
    vault.call(Store(content=f"{own} and {shared}", title="Keys"))
    other = vault.call(Store(content=f"also {shared}", title="More keys"))
    assert forget(vault, note="Keys").sealed == 1
    assert len(list_sealed_values(vault) - before) == 1
    assert shared in str(vault.call(Reveal(other.path)))
    forget(vault, note=other.path)
    assert list_sealed_values(vault) == before


def test_rewrite_seals_only_the_remaining_plaintext_secret(vault):
    erased_secret, kept_secret = make_fake_token(), make_fake_token()
    before = list_sealed_values(vault)
    put_files(vault, {"adopted.md": f"a {erased_secret}\nb {kept_secret}\n"})
    previewed = forget(vault, text=erased_secret)
    assert erased_secret not in str(previewed)
    assert len(list_sealed_values(vault) - before) == 1
    assert kept_secret in str(vault.call(Reveal("adopted.md")))
    assert vault.find_traces(erased_secret) == vault.find_traces(kept_secret) == []


@pytest.mark.parametrize("make", [make_fake_token, make_fake_private_key])
def test_text_finds_the_secret_behind_a_placeholder(vault, make):
    secret, before = make(), list_sealed_values(vault)
    page = vault.call(Store(content=f"above\n{secret}\nbelow", title=make.__name__)).path
    plan = vault.call(PreviewForget(Intent(text=secret)), ADMIN).plan
    assert vault.call(ConfirmForget(plan), ADMIN).traces == []
    assert vault.read(page).endswith("above\nbelow\n")
    assert list_sealed_values(vault) == before


def test_only_owner_matches_part_of_a_secret_and_admin_is_warned(vault):
    """Otherwise an admin, who may not reveal values, could extract them by repeated previews."""
    sealed, in_clear = make_fake_token(), make_fake_token()
    vault.call(AppendJournal(f"key {sealed}", "2021-01-01"))
    put_files(vault, {"clear.md": f"key {in_clear}\n"})
    for part in (sealed[:20], in_clear[:20]):
        admin_preview = vault.call(PreviewForget(Intent(text=part)), ADMIN)
        assert (admin_preview.notes, admin_preview.sealed, admin_preview.left) == ([], 0, [])
        outcome = vault.call(ConfirmForget(admin_preview.plan), ADMIN)
        assert "Sealed values were not searched" in admin_preview.warnings[0]
        assert outcome.warnings == admin_preview.warnings
        previewed = preview(vault, text=part)
        assert (len(previewed.notes), previewed.warnings) == (1, [])


@pytest.mark.parametrize("by", ["note", "text"])
def test_sealed_prefixes_of_a_typed_secret_are_erased(vault, by):
    secret, before = make_fake_token(), list_sealed_values(vault)
    with mount_vault(vault) as mount:
        note = mount / "typed.md"
        note.write_text(f"token {secret[:18]}")
        note.write_text(f"token {secret[:24]}")
        note.write_text(note.read_text() + secret[24:])
        assert len(list_sealed_values(vault) - before) == 3
        intent = Intent(note="typed") if by == "note" else Intent(text=secret)
        vault.call(ConfirmForget(vault.call(PreviewForget(intent), ADMIN).plan), ADMIN)
        assert not note.exists()
    assert list_sealed_values(vault) == before


def test_open_descriptor_cannot_restore_an_erased_file(vault):
    with mount_vault(vault) as mount:
        (mount / "open.md").write_text("keep\nthe tapir\n")
        (mount / "tapir.md").write_text("all of it\n")
        assert "tapir" in (mount / "open.md").read_text()
        descriptor = os.open(mount / "tapir.md", os.O_RDWR | os.O_APPEND)
        forget(vault, text="tapir")
        with pytest.raises(OSError):
            try:
                os.write(descriptor, b"more\n")
            finally:
                os.close(descriptor)
        assert (mount / "open.md").read_text() == "keep\n"
        assert "tapir.md" not in os.listdir(mount)
    assert vault.find_traces("tapir") == []


@pytest.mark.parametrize(
    "caller", [Caller(interface="mcp", role="viewer"), Caller(interface="mcp", agent="a")]
)
def test_only_an_unbound_admin_may_forget(vault, caller):
    for operation in (PreviewForget(Intent(text="x")), ConfirmForget("x")):
        with pytest.raises(Forbidden):
            vault.call(operation, caller)


@pytest.mark.parametrize(
    "selectors",
    [
        {},
        {"timezone": "UTC"},
        {"text": " \n"},
        {"on": "03/04/2026"},
        {"on": "2026-03-04T10:00"},
        {"before": "last week"},
        {"on": "today", "timezone": "../../etc/passwd"},
    ],
)
def test_invalid_intent_is_rejected(vault, selectors):
    with pytest.raises(InvalidInput):
        preview(vault, **selectors)


def test_cli_validates_intent_and_arguments(vault):
    put_files(vault, {"dugong.md": "x\n"})
    shown = vault.run_cli("forget", "--intent", "-", input='\ufeff{"note": ["dugong"]}').stdout
    assert "dugong.md" in shown and "vaultfs forget --confirm" in shown
    for intent in ('{"note": "dugong", "topic": "x"}', '{"text": "a", "text": "b"}', "[]", "{"):
        assert vault.run_cli("forget", "--intent", "-", input=intent, check=False).returncode == 2
    empty = '{"note": [], "project": "alps"}'
    assert vault.run_cli("forget", "--intent", "-", input=empty, check=False).returncode == 2
    for words in ([], ["--text", "a", "--confirm", "b"], ["--text", "a", "--text", "b"]):
        assert vault.run_cli("forget", *words, check=False).returncode == 2
    assert vault.run_cli("forget", "--note", "nowhere", check=False).returncode == 3


def test_extended_attributes_with_the_text_are_announced_and_removed(vault):
    put_files(vault, {"tagged/photo.png": b"\x89PNG\r\n\x1a\n", "tagged/a.md": "one\ndugong\n"})
    removed = {"tagged": "user.Dugong", "tagged/a.md": "user.other", "tagged/photo.png": "user.tag"}
    for path, name in removed.items():
        os.setxattr(vault.root / path, name, b"the dugong trip" if name == "user.tag" else b"1")
    os.setxattr(vault.root / "tagged/photo.png", "user.rating", b"5")
    records = forget(vault, text="dugong").records
    assert [record.text for record in records] == [f"{n} of {p}" for p, n in removed.items()]
    assert not any(name in os.listxattr(vault.root / path) for path, name in removed.items())
    assert os.getxattr(vault.root / "tagged/photo.png", "user.rating") == b"5"


def test_forgotten_project_is_removed_from_the_registry(vault, sandbox):
    for name in ("potoroo", "bettong-app", "kowari"):
        subprocess.run(["git", "init", "-q", sandbox / name], check=True)
        assert get_project_name(sandbox / name) == name
    assert forget(vault, project="kowari", before="2020-01-01").records == []
    assert [record.id for record in forget(vault, project="Potoroo").records] == ["potoroo"]
    assert [record.id for record in forget(vault, text="bettong").records] == ["bettong-app"]
    assert list_registered_projects() == ["kowari"]
