import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.secrets import make_fake_token, make_random_text
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, NotFound
from vaultfs.notes.sections import PAGE_BYTES, apply_edit, list_sections, split_pages
from vaultfs.protocol.operations.history import History
from vaultfs.protocol.operations.links import Move
from vaultfs.protocol.operations.notes import (
    AppendJournal,
    Edit,
    ListJournal,
    Show,
    ShowPart,
    Store,
    Update,
)

AGENT = Caller(interface="mcp")
NOTE = """\
---
type: fact # kept
---
# Team

Intro.

## People
- Ann

### Alumni
- Bob

## Tools
```sh
# not a heading
```
## Empty
"""


def edit(note=NOTE, **fields):
    return apply_edit(Edit(note="", **fields), note.encode()).decode()


@pytest.mark.parametrize("prefix, newline", [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    "operation, section, text, old, new",
    [
        ("append", "### people", "- Cy", "- Ann\n", "- Ann\n- Cy\n"),
        ("append", "Team > People", "Hiring.", "- Ann\n", "- Ann\n\nHiring.\n"),
        ("prepend", "Alumni", "- Al", "- Bob", "- Al\n- Bob"),
        ("prepend", None, "First.", "Intro.", "First.\n\nIntro."),
        ("append", None, "Last.", "## Empty\n", "## Empty\n\nLast.\n"),
        ("append", "Empty", "Text.", "## Empty\n", "## Empty\nText.\n"),
        ("replace", "People", "## People\nNone.", "- Ann\n\n### Alumni\n- Bob", "None."),
    ],
)
def test_edit_changes_only_its_target(operation, section, text, old, new, prefix, newline):
    before, expected = (prefix + t.replace("\n", newline) for t in (NOTE, NOTE.replace(old, new)))
    assert edit(before, operation=operation, section=section, text=text) == expected


def test_replace_text_needs_exactly_one_occurrence():
    fields = {"operation": "replace_text", "text": "* "}
    with pytest.raises(InvalidInput, match="more than once"):
        edit(old_text="- ", **fields)
    with pytest.raises(NotFound, match="does not occur"):
        edit(old_text="kept", **fields)
    assert edit(old_text="- ", section="Alumni", **fields) == NOTE.replace("- Bob", "* Bob")


def test_missing_or_ambiguous_section_lists_the_choices():
    with pytest.raises(NotFound, match="'Team > Tools'"):
        edit(operation="append", section="not a heading", text="x")
    note = "# A\n## Log\n# B\n## Log\n## Log\n"
    with pytest.raises(InvalidInput, match=r"'A > Log', 'B > Log \(1\)', 'B > Log \(2\)'"):
        edit(note, operation="append", section="Log", text="x")
    assert edit(note, operation="append", section="Log (2)", text="x") == f"{note}x\n"


def test_repeated_heading_needs_its_number_or_level():
    note = "# 部署\n## 日志\n一\n### 周一\n## 日志\n二\n## 部署\n三\n"
    fields = {"operation": "replace", "text": "新"}
    with pytest.raises(InvalidInput, match=r"'部署 > 日志 \(1\)', '部署 > 日志 \(2\)'"):
        edit(note, section="日志", **fields)
    assert edit(note, section="日志 (1)", **fields) == note.replace("一\n### 周一", "新")
    assert edit(note, section="日志 > 周一", **fields) == note.replace("周一\n", "周一\n新\n")
    assert edit(note, section="## 部署", **fields) == note.replace("三", "新")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_underlined_heading_ends_a_section_and_commented_one_does_not(newline):
    comments = "<!--\n## Draft\n-->\n%%\n## Old\n```\ncode\n```\n%%"
    note = f"Plan\n===\n\n## Now\n`%%`\n{comments}\n\nLater\n---\n- a\n---\n\n---\n## End\n%%\n"
    saved = note.replace("\n", newline)
    names = [section.name for section in list_sections(saved)]
    assert names == ["Plan", "Plan > Now", "Plan > Later", "Plan > End"]
    for operation, section, text, old, new in (
        ("replace", "Now", "x", f"`%%`\n{comments}", "x"),
        ("append", "Now", "x", comments, f"{comments}\n\nx"),
        ("prepend", "Later", "Later\n---\n- b", "- a", "- b\n- a"),
        ("prepend", None, "x", "## Now", "x\n\n## Now"),
    ):
        actual = edit(saved, operation=operation, section=section, text=text)
        assert actual == note.replace(old, new).replace("\n", newline)


def test_agent_reads_a_long_version_in_pages(shared_vault):
    text = "A line of text.\n" * 1500
    shared_vault.write_file("Versioned.md", text)
    shared_vault.wait()
    version = shared_vault.call(History("Versioned.md")).versions[0].version
    pages = [shared_vault.call(History("Versioned.md", None, version, page=n)) for n in (1, 2)]
    assert "".join(page.text for page in pages) == text and pages[0].page_count == 2


def test_agent_moves_the_note_that_has_a_directory_name(shared_vault):
    for path in ("Atlas/Atlas.md", "Atlas/Budget.md", ".obsidian/hotkeys.json"):
        shared_vault.write_file(path, "{}")
    shared_vault.wait()
    assert shared_vault.call(Move("Atlas", "Atlas/Overview"), AGENT).source == "Atlas/Atlas.md"
    assert shared_vault.call(Move("Atlas/", "Globe"), AGENT).source == "Atlas"
    for source in (".obsidian/", ".obsidian/hotkeys.json"):
        with pytest.raises(NotFound):
            shared_vault.call(Move(source, "Settings"), AGENT)


def test_prepended_text_cannot_become_frontmatter():
    with pytest.raises(InvalidInput, match="frontmatter"):
        edit("Body\n", operation="prepend", text="---\nscope: agent\n---")


@given(
    st.lists(st.sampled_from(["# A", "## B", "### 乙", "", "- item", "text  ", "```"])),
    st.sampled_from(["append", "prepend"]),
)
def test_insertion_keeps_every_line(lines, operation):
    body = "\n".join(lines)
    for section in [None, *(section.name for section in list_sections(body))]:
        result = edit(body, operation=operation, section=section, text="NEW").splitlines()
        assert result.count("NEW") == 1
        assert [line for line in result if line not in ("", "NEW")] == list(filter(None, lines))


@pytest.mark.parametrize("text", ["a line\n" * 9000, "中文，" * 20_000])
def test_pages_are_bounded_and_cover_the_text(text):
    pages = split_pages(text)
    assert "".join(pages) == text
    assert max(len(page.encode()) for page in pages) <= PAGE_BYTES


def test_partial_read_cannot_replace_the_whole_note(shared_vault):
    image = f"![](data:image/png;base64,{make_random_text(200_000)})"
    shared_vault.write_file("Long.md", f"# One\n{image}\n# Two\n" + "A line of text.\n" * 3000)
    shared_vault.wait()
    page = shared_vault.call(ShowPart(note="Long"))
    assert page.page_count == 4 and "# Two" in page.body and len(page.body) <= PAGE_BYTES
    assert shared_vault.call(ShowPart(note="Long", outline=True)).body == "One\nTwo\n"
    with pytest.raises(InvalidInput, match="memory_edit"):
        shared_vault.call(Update(note="Long", checksum=page.checksum, body=page.body))
    fields = {"operation": "replace", "section": "Two", "checksum": page.checksum}
    saved = shared_vault.call(Edit(note="Long", text=make_fake_token(), **fields))
    assert saved.redacted == {"token": 1} and saved.checksum.endswith("-part")
    assert shared_vault.read("Long.md").startswith(f"# One\n{image}\n# Two\nREDACTED")


def test_frontmatter_in_content_sets_properties(shared_vault):
    old = shared_vault.call(Store(content="Old rule"))
    content = (
        "---\r\nid: copied\r\nType: decision\r\nsupersedes: [[Old rule]]\r\nimportance: high\r\n"
        "owner: Ann\r\ntags: '#one #two'\r\ncategory: lost\r\n---\r\nNew rule\r\n"
    )
    saved = shared_vault.call(Store(content=content, category="given"))
    note = shared_vault.call(Show(saved.path))
    assert saved.path == "kb/decisions/New rule.md" and note.text.count("---") == 2
    assert note.tags == ["one", "two"] and note.id != "copied"
    expected = {"owner": "Ann", "importance": 0.8, "category": "given"}
    assert expected.items() <= note.properties.items()
    assert shared_vault.call(Show(old.id)).status == "superseded"

    update = {"note": note.id, "checksum": note.checksum}
    with pytest.raises(InvalidInput, match="importance 'lots'"):
        shared_vault.call(Update(properties={"importance": "lots"}, **update))
    shared_vault.call(Update(body="---\nowner: Bob\n---\nNewer\n", **update))
    note = shared_vault.call(Show(note.id))
    assert (note.properties["owner"], note.body) == ("Bob", "Newer\n")


@pytest.mark.parametrize(
    "date_format, existing, expected",
    [
        (None, None, "2027-01-02"),
        ("YYYY/MM-MMMM/[Day] Do, ddd [w]ww", None, "2027/01-January/Day 2nd, Sat w01"),
        ("YYYY年M月D日 dddd", "2027年1月2日 星期六", "2027年1月2日 星期六"),
    ],
)
def test_journal_follows_daily_notes_settings(shared_vault, date_format, existing, expected):
    directory = f"Daily {make_random_text(4, 'abcdef')}"
    settings = {"folder": f"{directory}/", "format": date_format}
    shared_vault.write_file(".obsidian/daily-notes.json", json.dumps(settings))
    if existing:
        shared_vault.write_file(f"{directory}/{existing}.md", "Earlier\n")
    saved = shared_vault.call(AppendJournal("Entry", "2027-01-02"))
    assert saved.path == f"{directory}/{expected}.md"
    assert shared_vault.call(ListJournal()).dates == ["2027-01-02"]


def test_move_keeps_the_style_of_markdown_links(shared_vault):
    links = r"![](att/c.png) [a](<Old name.md>) [b](Swan%20\(book\).md) [c](N(a(b)).md)"
    for name in ("att/c.png", "Old name.md", "Swan (book).md", "N(a(b)).md", "src.md"):
        shared_vault.write_file(f"l/{name}", links if name == "src.md" else "x")
    shared_vault.wait()
    for source, target in (
        ("att/c.png", "img/c.png"),
        ("Old name.md", "New name.md"),
        ("Swan (book).md", "Swan.md"),
        ("N(a(b)).md", "N.md"),
    ):
        shared_vault.call(Move(f"l/{source}", f"l/{target}"))
    assert (
        shared_vault.read("l/src.md") == "![](img/c.png) [a](<New name.md>) [b](Swan.md) [c](N.md)"
    )
