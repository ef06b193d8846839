"""Removes forgotten text and links from Markdown, JSON and plain text, preserving the rest."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from indexer.links.names import fold_name, get_name_key
from indexer.note import generated
from indexer.note.frontmatter import CONTROL_KEYS, detect_encoding, normalize_key, read_frontmatter
from indexer.note.markup import Mention, scan_markup
from indexer.note.parse import decode_note, get_link_kind, parse_note
from indexer.note.paths import strip_md_suffix
from indexer.note.yaml12 import YamlEntry
from vaultfs.forget.matching import Matcher, find_matching_segments, split_lines
from vaultfs.forget.passages import remove_lines, remove_passages
from vaultfs.forget.plan import WITHHELD
from vaultfs.notes.note_editor import NoteEditError, NoteEditor, remove_properties, set_properties
from vaultfs.notes.stamp import apply_stamp
from vaultfs.redact.exemptions import is_markdown

# Properties that describe a note and are not part of its content, as normalized by `normalize_key`.
_METADATA_KEYS = CONTROL_KEYS | {"category", "date", "createdat", "updatedat", "expiresat"}
_ONLY_MARKUP = re.compile(r"[\s>*+,;.、，-]*(?:\d+[.)])?(?:\[.\])?[\s,;.、，。]*")
_ONLY_TITLE = re.compile(r"\s*+(?:# .*+)?\s*+")
_YAML_COMMENT = re.compile(r"(?:^|[ \t]+)#[^\r\n]*")
_WIKILINK_TAIL = re.compile(r"[^|\]\n]*+(?:\|(?P<label>[^\n]*?))?\]\]")
_MARKDOWN_LINK_TAIL = re.compile(r"[^)\n]*+\)")
_LINE_TAIL = re.compile(r"[^\r\n]*+")
_REMOVED = object()  # the result of scrubbing a value of which nothing remains


class ScrubError(Exception):
    """The file is not text that can be edited safely."""


class ErasedNotes(Struct, frozen=True):
    """Identifies the links that point to erased notes."""

    paths: frozenset[str] = frozenset()  # folded, without ".md"
    names: frozenset[str] = frozenset()  # file names, titles and ids, folded
    shared_names: frozenset[str] = frozenset()  # the `names` that a remaining note also has
    # By linking note: the link targets that the graph resolves to an erased note.
    targets: dict[str, frozenset[str]] = {}
    # By note: links to the notes that it superseded indirectly, through an erased note.
    inherited_supersedes: dict[str, tuple[str, ...]] = {}

    def contains_target(self, target: str, source_path: str) -> bool:
        if target in self.targets.get(source_path, ()):
            return True
        if "/" in target:
            return fold_name(strip_md_suffix(target)).lstrip("/") in self.paths
        return get_name_key(target) in self.names and get_name_key(target) not in self.shared_names

    def find_links(self, text: str, source_path: str) -> Iterator[tuple[int, int, str]]:
        """Yields each link's offsets and replacement: its label, unless that names the note."""
        if not (self.names or self.targets) or "[" not in text:
            return
        markup = scan_markup(text)
        for definition in markup.definitions:
            if self.contains_target(definition.target, source_path):
                tail = _LINE_TAIL.match(text, definition.start)
                assert tail
                yield text.rfind("\n", 0, definition.start) + 1, tail.end(), ""
        for mention in markup.mentions:
            target = mention.target
            if self.contains_target(target, source_path) and (link := _parse_link(text, mention)):
                start, end, label = link
                is_name = get_name_key(label) in self.names or get_name_key(target) in fold_name(
                    label
                )
                yield start - mention.embed, end, "" if is_name or mention.embed else label


class Scrubber:
    """Removes the matches of `matcher` and the links to `erased_notes` from one file."""

    def __init__(self, matcher: Matcher | None, erased_notes: ErasedNotes | None = None) -> None:
        self._matcher = matcher
        self._erased_notes = erased_notes or ErasedNotes()
        self.removed: list[str] = []  # every passage, property and link that `scrub` removed

    def scrub(self, path: str, data: bytes) -> bytes:
        """Returns the new content, in the encoding of `data`. Raises `ScrubError`."""
        bom, encoding = detect_encoding(data)
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        try:
            text = data[len(bom) :].decode(encoding, errors)
        except UnicodeError:
            raise ScrubError from None
        if "\0" in text:
            raise ScrubError
        if path.endswith((".json", ".canvas")):
            with suppress(ValueError, RecursionError):
                return bom + self._scrub_json(text, path).encode(encoding, errors)
        body_start = 0
        if is_markdown(path):
            with suppress(NoteEditError):  # invalid frontmatter is scrubbed as part of the body
                edited = self._scrub_frontmatter(text.encode(errors="surrogateescape"), path)
                text = edited.decode(errors="surrogateescape")
                body_start = read_frontmatter(text).body_start
        is_prose = is_markdown(path) or path.lower().endswith(".txt")
        body = self._remove_passages(text[body_start:], is_prose=is_prose)
        body = self._remove_body_links(body, path)
        scrubbed = bom + (text[:body_start] + body).encode(encoding, errors)
        is_unparsed = is_markdown(path) and not body_start
        if is_unparsed and _parse_scope(path, scrubbed) != _parse_scope(path, data):
            raise ScrubError  # a scoped note would become global
        return scrubbed

    def _remove_passages(self, text: str, *, is_prose: bool) -> str:
        # A removal can join two lines that match together.
        while self._matcher and self._matcher.matches(before := text):
            text, removed = remove_passages(text, self._matcher.find_spans, is_prose=is_prose)
            self.removed += removed
            if text == before:
                break
        return text

    def _remove_links(self, text: str, path: str) -> str:
        """Replaces each link to an erased note with its label. Keeps the number of lines."""
        parts: list[str] = []
        offset = 0
        for start, end, label in sorted(self._erased_notes.find_links(text, path)):
            if start < offset:
                continue
            before = text[offset:start]
            if not label and before.endswith(" ") and text[end : end + 1] in " .,;\r\n":
                before = before[:-1]
            parts += (before, label)
            self.removed.append(text[start:end])
            offset = end
        return "".join(parts) + text[offset:]

    def _remove_body_links(self, text: str, path: str) -> str:
        """Also removes each changed line that is generated or has only markup left."""
        if (edited := self._remove_links(text, path)) == text:
            return text
        lines, is_generated, indexes = split_lines(edited), False, set()
        for index, (old, new) in enumerate(zip(split_lines(text), lines, strict=False)):
            if old.startswith("<!-- vaultfs:"):
                is_generated = not old.startswith(generated.END)
            if old != new and (is_generated or _ONLY_MARKUP.fullmatch(new)):
                indexes.add(index)
        text, removed_indexes = remove_lines(lines, indexes)
        self.removed += (lines[index] for index in sorted(removed_indexes - indexes))
        return text

    def _scrub_frontmatter(self, data: bytes, path: str) -> bytes:
        info = parse_note(path, data).info
        if info.stamped and any(
            self._scrub_value(link, path, is_link=True) != link for link in info.superseded_by
        ):
            data = apply_stamp(
                data, []
            )  # the link service stamps it again if it is still superseded
        for entry in NoteEditor(data).header.entries:
            if (
                normalize_key(entry.name) != "scope"
            ):  # without `scope`, the note would become global
                data = self._scrub_property(data, entry, path)
        editor = NoteEditor(data)
        start, end = editor.header.start, editor.header.end
        lines = split_lines(editor.text[start:end])
        if self._matcher:
            for index in find_matching_segments(lines, self._matcher.find_spans):
                self.removed += _YAML_COMMENT.findall(lines[index])
                lines[index] = _YAML_COMMENT.sub("", lines[index])
        editor.set_text(editor.text[:start] + "".join(lines) + editor.text[end:])
        return editor.to_bytes()

    def _scrub_property(self, data: bytes, entry: YamlEntry, path: str) -> bytes:
        name, key = entry.name, normalize_key(entry.name)
        if self._matcher and key not in _METADATA_KEYS and self._matcher.matches(name):
            self.removed += (name, str(entry.value or ""))
            return remove_properties(data, [name])
        value = self._scrub_value(entry.value, path, is_link=get_link_kind(name) != "property")
        if key == "supersedes" and (inherited := self._erased_notes.inherited_supersedes.get(path)):
            kept = value if isinstance(value, list) else [] if value is _REMOVED else [value]
            value = [*kept, *(link for link in inherited if link not in kept)]
        if value is _REMOVED or (entry.value and not value):
            return remove_properties(data, [name])
        if value == entry.value:
            return data
        return _remove_list_items(data, name, value) or set_properties(data, {name: value})

    def _scrub_value(self, value: Any, path: str, *, is_link: bool = False) -> Any:
        """Scrubs a YAML or JSON value. With `is_link`, a string without brackets is a link too."""
        match value:
            case [list(words)] if is_markdown(path):  # YAML parses an unquoted wikilink this way
                link = f"[[{', '.join(map(str, words))}]]"
                return value if self._scrub_value(link, path) == link else _REMOVED
            case list():
                items = (self._scrub_value(item, path, is_link=is_link) for item in value)
                return [item for item in items if item is not _REMOVED]
            case dict():
                return self._scrub_mapping(value, path)
            case None | bool():
                return value
        text = str(value)
        is_target = (is_link and "[" not in text) or is_markdown(text)
        if is_target and self._erased_notes.contains_target(text.strip(), path):
            self.removed.append(text)
            return _REMOVED
        scrubbed = self._remove_links(self._remove_passages(text, is_prose=True), path)
        if scrubbed == text:
            return value
        return _REMOVED if _ONLY_MARKUP.fullmatch(scrubbed) else scrubbed

    def _scrub_mapping(self, mapping: dict[Any, Any], path: str) -> Any:
        for target in (mapping.get("file"), mapping.get("path")):
            if isinstance(target, str) and self._erased_notes.contains_target(target, path):
                self.removed.append(target)
                return _REMOVED  # a canvas card, a bookmark or an open tab
        entries = {}
        for key, value in mapping.items():
            if self._scrub_value(key, path) != key:
                self.removed.append(str(value))
            elif (scrubbed := self._scrub_value(value, path)) is not _REMOVED:
                entries[key] = scrubbed
        return entries

    def _scrub_json(self, text: str, path: str) -> str:
        before = json.loads(text)
        after = self._scrub_value(before, path)
        if after == before:
            return text
        if path.endswith(".canvas"):
            _repair_canvas(after)
        if isinstance(after, dict) and "lastOpenFiles" in after:
            _close_empty_tabs(after)
        indent = re.search(r"\n([ \t]+)", text)
        after = {} if after is _REMOVED else after
        dumped = json.dumps(after, ensure_ascii=False, indent=indent and indent[1])
        return dumped + text[len(text.rstrip()) :]


def is_empty_after_scrub(path: str, before: bytes, after: bytes) -> bool:
    """Whether scrubbing `before` into `after` left at most a title and metadata."""
    if not is_markdown(path):
        return not after.removeprefix(detect_encoding(after)[0]).strip(b" \t\r\n\0")
    text = decode_note(after)[0]
    if not _ONLY_TITLE.fullmatch(text, read_frontmatter(text).body_start):
        return False
    note = parse_note(path, after)
    return note.body != parse_note(path, before).body and all(
        normalize_key(name) in _METADATA_KEYS or not v for name, v in note.properties.items()
    )


def withhold_note(path: str, data: bytes) -> bytes:
    """Reduces a derived note to its title and metadata. Raises if its frontmatter is invalid."""
    note, kept_keys = parse_note(path, data), (_METADATA_KEYS | {"origin"}) - {"aliases"}
    content_names = [name for name in note.properties if normalize_key(name) not in kept_keys]
    data = remove_properties(apply_stamp(data, []), content_names)
    editor = NoteEditor(set_properties(data, {"status": WITHHELD}))
    frontmatter = editor.text[: editor.header.body_start]
    notice = "One of this note's sources was forgotten. It waits to be rebuilt."
    newline = "\r\n" if "\r\n" in frontmatter else "\n"
    editor.set_text(frontmatter + f"# {note.info.title}\n\n{notice}\n".replace("\n", newline))
    return editor.to_bytes()


def _parse_scope(path: str, data: bytes) -> str:
    return parse_note(path, data, with_body=False).info.scope


def _parse_link(text: str, mention: Mention) -> tuple[int, int, str] | None:
    """Returns the offsets and label of the whole link whose target is at `mention`."""
    if mention.form == "wiki":
        tail = _WIKILINK_TAIL.match(text, mention.end)
        return tail and (text.rfind("[[", 0, mention.start), tail.end(), tail["label"] or "")
    label_end = text.rfind("](", 0, mention.start)
    start = text.rfind("[", 0, label_end)
    tail = _MARKDOWN_LINK_TAIL.match(text, mention.end)
    if tail is None or "\n" in text[start:label_end]:
        return tail and (label_end + 1, tail.end(), "")
    return start, tail.end(), text[start + 1 : label_end]


def _remove_list_items(data: bytes, name: str, kept: object) -> bytes | None:
    """Deletes the lines of the items of property `name` that are not in `kept`.

    This preserves comments and formatting. Returns None unless each item has its own line.
    """
    editor = NoteEditor(data)
    entry = editor.find_entry(name)
    if entry is None or not isinstance(kept, list) or not isinstance(entry.value, list):
        return None
    text, offset = editor.text, editor.header.start
    for scalar, item in reversed(list(zip(entry.scalars, entry.value, strict=False))):
        if item not in kept:
            start = text.rfind("\n", 0, offset + scalar.start) + 1
            text = text[:start] + text[text.find("\n", offset + scalar.end) + 1 :]
    expected = [(old.name, kept if old is entry else old.value) for old in editor.header.entries]
    frontmatter = read_frontmatter(text)
    if frontmatter.problem or [(new.name, new.value) for new in frontmatter.entries] != expected:
        return None
    editor.set_text(text)
    return editor.to_bytes()


def _repair_canvas(canvas: Any) -> None:
    """Removes the nodes that lost their content, and the edges of all removed nodes."""
    content_keys = {"text": "text", "file": "file", "link": "url"}
    with suppress(AttributeError, KeyError, TypeError):
        nodes = [n for n in canvas["nodes"] if content_keys.get(n.get("type"), "id") in n]
        canvas["nodes"], ids = nodes, {node["id"] for node in nodes}
        canvas["edges"] = [e for e in canvas["edges"] if {e["fromNode"], e["toNode"]} <= ids]


def _close_empty_tabs(value: Any) -> None:
    """Resets the tabs of an Obsidian workspace that lost their file but still have its title."""
    if isinstance(value, dict) and "title" in value and "type" in value and "state" not in value:
        value.clear()
        value.update(type="empty", state={})
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            _close_empty_tabs(item)
