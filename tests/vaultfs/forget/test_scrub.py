"""Removing passages and links from a file."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaultfs.forget.matching import TextMatcher, encode_variants
from vaultfs.forget.scrub import ErasedNotes, Scrubber, ScrubError, withhold_note

ERASED_NOTES = ErasedNotes(paths=frozenset({"kb/plan"}), names=frozenset({"plan", "01abc"}))


def scrub_text(text, note, path="a.md"):
    return Scrubber(TextMatcher(encode_variants([text]))).scrub(path, note.encode()).decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("one\n\nred fox\n\ntwo\n", "one\n\ntwo\n"),
        ("one\nthe Red\n  fox\ntwo", "one\ntwo"),
        ("- a red fox\n  wrapped\n  - child\n- b\n", "  - child\n- b\n"),
        ("one\nｒｅｄ\u00a0ｆｏｘ\n", "one\n"),
        ("one\n[x](red%20fox.md)\n", "one\n"),
        ("red\nred fox\nfox\nend\n", "end\n"),
        ("```red fox\ncode\n```\n", "```\ncode\n```\n"),
        ("| a | red fox |\n|---|:-:|\n| 1 | 2 |\n", "| | |\n|---|:-:|\n| 1 | 2 |\n"),
        ("\ufeffred fox\r\none\r\n", "\ufeffone\r\n"),
        (
            "---\ntags:\n  - a # mine\n  - red fox\nb: 1\n---\nx",
            "---\ntags:\n  - a # mine\nb: 1\n---\nx",
        ),
        ("---\nwho: Red Fox\nb: 1 # red fox\n---\nx", "---\nb: 1\n---\nx"),
        ("---\nred fox: 1\n---\nx", "x"),
        ("---\na: [\nb: red fox\n---\nx", "---\na: [\n---\nx"),
    ],
)
def test_matching_passages_are_removed(before, after):
    assert scrub_text("red fox", before) == after


FIRST = "The billing service moved to the new cluster in March, e.g. for Dr. Lee's v2.1 reports."
LAST = "Nobody has complained about `a. b` or [[St. Ives]] since then!"
CHINESE = "账单服务三月迁移到了新的集群，迁移过程没有出现任何问题。"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{FIRST} A red fox ran by. {LAST}\n", f"{FIRST} {LAST}\n"),
        (f"{FIRST} {LAST} Was it a red fox?\r\nNext\r\n", f"{FIRST} {LAST}\r\nNext\r\n"),
        (f"- [ ] A red fox ran. {FIRST} {LAST}", f"- [ ] {FIRST} {LAST}"),
        (f"1. A red fox ran.\n   {FIRST}\n   {LAST}\n", f"1. {FIRST}\n   {LAST}\n"),
        (f"> {FIRST}\n> Mr. J. Red Fox ran. {LAST}\n", f"> {FIRST}\n> {LAST}\n"),
        (f"{FIRST} {LAST} A red fox ^id1\n", f"{FIRST} {LAST} ^id1\n"),
        (f"{FIRST} **Look. A red fox** ran. {LAST}", f"{FIRST} {LAST}"),
        (f"{FIRST} **Look. A red fox.** {LAST}", f"{FIRST} {LAST}"),
        (f"{FIRST} <!-- Hm. A red fox --> Yes. {LAST}", f"{FIRST} {LAST}"),
        (f"{FIRST}[^1] A red fox.[^2] {LAST}", f"{FIRST}[^1] {LAST}"),
        (f"{FIRST} Then a red\nfox ran by. {LAST}\n", f"{FIRST} {LAST}\n"),
        (f"{FIRST} A red fox ran\nby the door. {LAST}\n", f"{FIRST} {LAST}\n"),
        (f"{CHINESE}他说：“red fox 来了！”{CHINESE}\n", f"{CHINESE}{CHINESE}\n"),
        (f"{'log ' * 20}\n{'red fox ' * 9}\n{'log ' * 20}\n", f"{'log ' * 20}\n" * 2),
        (f"```\n{FIRST} A red fox. {LAST}\n```\n", "```\n```\n"),
        ("Saw a red fox. It was ill.\nNext\n", "Next\n"),
    ],
)
def test_long_paragraph_loses_only_the_matching_sentence(before, after):
    assert scrub_text("red fox", before) == after


def test_match_across_sentences_removes_both():
    assert scrub_text("好！再见", f"{CHINESE}你好！再见了。{CHINESE}") == CHINESE * 2


@given(st.lists(st.sampled_from(["red fox", "ab", "狐" * 20, ". ", "\n- ", "\n  ", *"。\n "])))
def test_every_removed_word_is_reported(tokens):
    note, scrubber = "".join(tokens), Scrubber(TextMatcher(encode_variants(["red fox"])))
    after = scrubber.scrub("a.md", note.encode()).decode()
    assert "red fox" not in after
    for word in ("red fox", "ab", "狐"):
        assert note.count(word) == after.count(word) + "".join(scrubber.removed).count(word)


def test_withheld_note_keeps_its_expiry():
    note = b"---\nscope: session\nexpires: 2030-01-01\nabout: x\n---\nbody\n"
    assert b"session\nexpires: 2030-01-01\nstatus: withheld\n" in withhold_note("a.md", note)


def test_chinese_matches_across_line_breaks():
    assert scrub_text("张三丰", "甲。\n> 见了张\n> 三丰。\n乙\n张 三丰\n丙\n") == "甲。\n乙\n丙\n"


@pytest.mark.parametrize(
    ("text", "matching", "non_matching"),
    [
        ("Ann", "ANN. Ann's Anns ann_b ann2 ann@b.c", "planning Anna Joann Anné PLANNING"),
        ("Ann", r"getAnn AnnLee XMLAnn 见了Ann吗 a%2Fann a\nann", "Announce getAnnual"),
        ("Zoë", "zoë zoe\u0308", "Zoëlla"),
        ("McCoy", "mccoy McCoy", "McCoyne"),
        ("4711", "4711 pin4711 4711.", "147110 47112"),
        ("Ada", "ada2024 2ada", "0a1b2c3d-4e5f-4ada-8071-2a3b4c5d6e7f 01JGV3K8ZQ4W7ADA5P9R6T1XBC"),
        ("4711", "ab-4711-2", "0a1b2c3d-4e5f-4711-8071-2a3b4c5d6e7f"),
        ("Bluebird", "mybluebirdapp", "blue"),
        ("5551234", "+15551234", "555"),
        ("k9x", "aak9xbb", "k9"),
        ("张三", "见了张三丰", "张"),
        ("Иван", "Ивану", "Ива"),
    ],
)
def test_only_short_words_and_numbers_need_word_boundaries(text, matching, non_matching):
    matching, non_matching = (
        "".join(f"{word}\n" for word in words.split()) for words in (matching, non_matching)
    )
    assert scrub_text(text, matching + non_matching) == non_matching


def test_scope_property_is_never_removed():
    note = "---\nscope: session\n---\nthis session\nstays\n"
    assert scrub_text("session", note) == "---\nscope: session\n---\nstays\n"
    with pytest.raises(ScrubError):
        scrub_text("session", note.replace("scope", "broken: [\nscope"))


@given(st.lists(st.text("ab 狐é\t", min_size=1).filter(str.strip)), st.sampled_from(["\n", "\r\n"]))
def test_non_matching_lines_are_unchanged(words, newline):
    lines = [f"x{word}x{newline}" for word in words]
    assert scrub_text("狐", "".join(lines)) == "".join(line for line in lines if "狐" not in line)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("See [[Plan]], and [[Plans]].\n", "See, and [[Plans]].\n"),
        ("a\n- [ ] ![[kb/Plan#Part]]\nb\n", "a\nb\n"),
        ("[[Plan|our idea]] and [[Plan|the plan]]\n", "our idea and\n"),
        ('[this](<kb/Plan.md> "title") one\n', "this one\n"),
        ('[[Plan]] x\r\n\r\n[a]: kb/Plan.md "T"\r\n[b]: b.md\r\n', " x\r\n\r\n[b]: b.md\r\n"),
        ("| [[Plan\\|it]] | b |\n", "| it | b |\n"),
        ("`[[Plan]]` and [[other/Plan]]\n", "`[[Plan]]` and [[other/Plan]]\n"),
        ("---\nrefs: [01ABC, b]\nsee: [[Plan]]\nc: plan\n---\n", "---\nrefs: [b]\nc: plan\n---\n"),
    ],
)
def test_links_to_erased_notes_are_removed(before, after):
    assert Scrubber(None, ERASED_NOTES).scrub("a.md", before.encode()).decode() == after


def test_scrubbed_canvas_has_no_dangling_edges():
    nodes = [
        {"id": "1", "type": "file", "file": "kb/Plan.md"},
        {"id": "2", "type": "text", "text": "stays\n张三"},
        {"id": "3", "type": "text", "text": "张三"},
    ]
    canvas = json.dumps({"nodes": nodes, "edges": [{"fromNode": "1", "toNode": "2"}]})
    scrubbed = Scrubber(TextMatcher(encode_variants(["张三"])), ERASED_NOTES).scrub(
        "a.canvas", canvas.encode()
    )
    assert json.loads(scrubbed) == {"nodes": [nodes[1] | {"text": "stays\n"}], "edges": []}


@pytest.mark.parametrize("offset", [0, 31, 32, 95, 298])
def test_match_is_found_at_any_offset_of_a_long_note(offset):
    lines = [f"bored fox {number}\n" if number % 7 else "planning\n" for number in range(298)]
    for text, match in (("ann", "getAnnLee\n"), ("red hen", "the red\nhen\n")):
        note = "".join([*lines[:offset], match, *lines[offset:]])
        assert scrub_text(text, note) == "".join(lines)
