"""Computes the new content of each affected file, and its part of the preview. Writes nothing."""

import hashlib
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from indexer.links.names import fold_name as fold_name
from indexer.note.generated import strip_blocks
from indexer.note.parse import Note, decode_note, parse_note
from indexer.note.paths import get_stem, is_conflict_copy, is_note
from vaultfs.forget.attributes import Attribute
from vaultfs.forget.matching import TextMatcher, fold, is_distinctive, split_lines
from vaultfs.forget.plan import Edit, compute_file_checksum
from vaultfs.forget.scan import (
    VaultScan,
    find_incidental_words,
    get_original_path,
    is_editor_backup,
    is_in_trash,
    is_protected,
    mask_content,
    read_text,
)
from vaultfs.forget.scrub import ErasedNotes, Scrubber, ScrubError
from vaultfs.protocol.operations.forget import Action, KeptFile
from vaultfs.redact.exemptions import is_markdown, is_tool_state
from vaultfs.redact.placeholder import find_placeholders
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MaskingReader

_KEPT_DOCUMENT_REASON = "cannot be edited, so only search omits the text: `forget --note` erases it"
_MAX_LISTED_WORDS = 5
_MAX_PASSAGES_PER_FILE = 20
_MAX_PASSAGE_CHARACTERS = 500
_MAX_MATCHES_PER_PASSAGE = 20
_SAMPLES_PER_NOTE = 2
_MAX_SAMPLES = 500
_MAX_TOMBSTONE_LINES = 10_000
# What vaultfs, Obsidian and file managers append to a name that is already in the trash.
_DUPLICATE_SUFFIX = re.compile(r"(?:[ ._]\d+| \(\d+\)| [0-9a-z]{6})$")


class RevisedNote(Struct):
    """A note whose new content the planner has computed. It is still scrubbed afterwards."""

    before: bytes
    after: bytes
    action: Action
    reason: str


class EditRequests(Struct, kw_only=True):
    """The planner's decisions, which `compute_edits` extends to copies and linking files."""

    erased: dict[str, str] = {}  # by path: the reason
    revised: dict[str, RevisedNote] = {}
    matching_files: set[str] = set()  # lose the passages that `matcher` finds
    incidental_files: set[str] = set()
    matcher: TextMatcher | None = None
    scope: frozenset[str] | None = None  # the files to remove the text from; None for all
    erased_notes: ErasedNotes = ErasedNotes()
    is_selected_by_name: bool = False


class PlannedEdits(Struct):
    """The edits, and the data that the planner needs for sealed values and the tombstone."""

    edits: list[Edit] = []
    attributes: list[Attribute] = []  # to remove from the files that remain
    kept_files: list[KeptFile] = []
    removed_placeholders: set[bytes] = set()
    kept_placeholders: set[bytes] = set()
    sample_lines: list[str] = []  # removed lines for verification to search for
    erased_lines: set[bytes] = set()  # folded lines of erased notes


@worker_task(retry=True)
def compute_edits(reader: MaskingReader, scan: VaultScan, requests: EditRequests) -> PlannedEdits:
    erased, matcher = dict(requests.erased), requests.matcher
    if matcher is None:  # with a text selector, each copy is judged by its own content
        erased |= _find_copies(reader, scan, requests)
    erased |= _find_auxiliary_files(scan, set(erased), requests.revised.keys())
    paths = {*erased, *requests.revised, *requests.matching_files}
    if erased:  # these files may link to an erased note
        paths.update(requests.erased_notes.targets, scan.generated_pages, scan.unindexed_files)
    result, placeholders = PlannedEdits(), dict(scan.placeholders)
    for path in sorted(paths):
        try:
            if path in erased:
                edit = _plan_erase(reader, path, erased[path], scan, requests, result)
            else:
                edit = _plan_rewrite(reader, path, scan, requests, result)
        except FileNotFoundError:
            continue
        if edit:
            result.edits.append(edit)
            kept = find_placeholders(edit.data)
            result.removed_placeholders |= placeholders.get(path, frozenset()) - kept
            placeholders[path] = kept
    result.kept_placeholders.update(*placeholders.values())
    _plan_attributes(scan, requests, result)
    if matcher:
        paths = requests.incidental_files
        result.kept_files += _describe_incidental_files(reader, paths, matcher, result.edits)
    return result


def _plan_attributes(scan: VaultScan, requests: EditRequests, result: PlannedEdits) -> None:
    """A rewritten file loses every attribute, because one can paraphrase what was removed."""
    edits = {edit.path: edit for edit in result.edits}
    for attribute in sorted(scan.attributes):
        is_in_scope = requests.scope is None or attribute.path in requests.scope
        edit = edits.get(attribute.path)
        if not (edit or (attribute.is_match and is_in_scope)):
            result.kept_placeholders |= attribute.placeholders
            continue
        result.removed_placeholders |= attribute.placeholders
        if not edit or edit.data is not None:
            result.attributes.append(attribute)


def _plan_erase(
    reader: MaskingReader,
    path: str,
    reason: str,
    scan: VaultScan,
    requests: EditRequests,
    result: PlannedEdits,
) -> Edit | None:
    data = read_text(reader.directory, path)
    if data and is_markdown(path):
        note = parse_note(path, data)
        lines = split_lines(note.searchable)
        _add_samples(lines, result)
        if path not in scan.session_ids and len(result.erased_lines) < _MAX_TOMBSTONE_LINES:
            # Even a short preference would be learned again from its conversation.
            is_recorded = bool if note.info.type == "preference" else is_distinctive
            result.erased_lines.update(line for line in map(fold, lines) if is_recorded(line))
    if (checksum := compute_file_checksum(reader.directory, path)) is None:
        return None
    edit = Edit(path=path, action="erase", reason=reason, checksum=checksum)
    edit.is_memory = path in requests.erased and is_markdown(path)
    edit.is_volatile = is_editor_backup(path)
    if data and path in requests.matching_files:  # show where the text occurs
        scrubber = Scrubber(requests.matcher)
        with suppress(ScrubError):
            scrubber.scrub(path, data)
        _add_passages(reader, edit, data, scrubber.removed, requests.matcher)
    return edit


def _plan_rewrite(
    reader: MaskingReader, path: str, scan: VaultScan, requests: EditRequests, result: PlannedEdits
) -> Edit | None:
    if path in scan.matching_documents:
        if path in requests.matching_files:
            result.kept_files.append(KeptFile(path, _KEPT_DOCUMENT_REASON))
        return None
    revised = requests.revised.get(path)
    matcher = requests.matcher if path in requests.matching_files else None
    before = revised.before if revised else read_text(reader.directory, path)
    scrubber = Scrubber(matcher, requests.erased_notes)
    try:
        if before is None or is_protected(path):
            raise ScrubError
        after = scrubber.scrub(path, revised.after if revised else before)
    except ScrubError:
        before = after = b""
    if matcher and (not before or matcher.matches_bytes(after)):
        result.kept_files.append(KeptFile(path, "contains the text where vaultfs cannot remove it"))
    if after == before:
        return None
    old_text, new_text = decode_note(before)[0], decode_note(after)[0]
    is_page = path in scan.generated_pages
    is_generated = is_page and strip_blocks(old_text) == strip_blocks(new_text)
    # The conversation in which the user asks to forget is still being captured.
    is_captured = path in scan.session_ids and is_note(path) and not revised
    edit = Edit(
        path=path,
        action="rewrite",
        reason="contains the text" if matcher else "links to a forgotten note",
        checksum=hashlib.sha256(before).hexdigest(),
        data=after,
        is_memory=bool(revised or matcher) and is_markdown(path) and not is_generated,
        is_volatile=is_generated or is_captured or is_tool_state(path),
    )
    removed: list[str] = []
    if revised:
        edit.action, edit.reason = revised.action, revised.reason
        old_lines = Counter(split_lines(old_text))
        removed += (old_lines - Counter(split_lines(decode_note(revised.after)[0]))).elements()
        _add_samples(old_lines.keys() - split_lines(new_text), result)
    _add_passages(reader, edit, before, [*removed, *scrubber.removed], requests.matcher)
    return edit


def _add_samples(lines: Iterable[str], result: PlannedEdits) -> None:
    if len(result.sample_lines) < _MAX_SAMPLES:
        result.sample_lines += select_sample_lines(lines)


def select_sample_lines(lines: Iterable[str]) -> list[str]:
    """Returns the lines that best identify a note."""
    samples = heapq.nlargest(_SAMPLES_PER_NOTE, lines, key=len)
    return [line.strip() for line in samples if is_distinctive(fold(line))]


def _add_passages(
    reader: MaskingReader, edit: Edit, data: bytes, removed: list[str], matcher: TextMatcher | None
) -> None:
    """Adds the passages `removed` from the file content `data` to `edit`, masked or counted."""
    removed = [stripped for passage in removed if (stripped := passage.strip())]
    clear = decode_note(data)[0].encode(errors="replace")
    masked = decode_note(reader.mask(edit.path, data))[0].encode(errors="replace")
    for passage in removed[:_MAX_PASSAGES_PER_FILE]:
        encoded = passage.encode(errors="replace")
        if masked != clear:
            # A secret may be detectable only in context, so take the passage from the masked file.
            if (start := clear.find(encoded)) < 0 or len(masked) != len(clear):
                continue
            encoded = masked[start : start + len(encoded)]
        excerpt = _truncate_passage(encoded.decode(errors="replace"), matcher)
        spans = matcher.locate_matches(excerpt, _MAX_MATCHES_PER_PASSAGE) if matcher else []
        edit.passages.append(excerpt)
        edit.matches.append(spans)
    edit.more_passages = len(removed) - len(edit.passages)


def _truncate_passage(passage: str, matcher: TextMatcher | None) -> str:
    """Keeps the part around the first match, and states how many characters are omitted."""
    if len(passage) <= _MAX_PASSAGE_CHARACTERS:
        return passage
    spans = matcher.locate_matches(passage, 1) if matcher else []
    start = max(0, spans[0][0] - _MAX_PASSAGE_CHARACTERS // 2) if spans else 0
    end = start + _MAX_PASSAGE_CHARACTERS
    head = f"[{start} more characters] " if start else ""
    tail = f" [{len(passage) - end} more characters]" if end < len(passage) else ""
    return head + passage[start:end] + tail


def _describe_incidental_files(
    reader: MaskingReader, paths: Set[str], matcher: TextMatcher, edits: list[Edit]
) -> Iterator[KeptFile]:
    """Lists the files that keep an incidental match, because the user may have meant one."""
    contents = {edit.path: edit.data for edit in edits}
    for path in sorted(paths - {path for path, data in contents.items() if data is None}):
        with suppress(FileNotFoundError):
            data = contents.get(path) or read_text(reader.directory, path)
            if any(find_incidental_words(path, data, matcher)):
                words = find_incidental_words(path, mask_content(reader, path, data), matcher)
                listed = ", ".join(dict.fromkeys(islice(words, _MAX_LISTED_WORDS)))
                yield KeptFile(
                    path, f"has the text inside longer words: {listed}".removesuffix(": ")
                )


def _find_copies(
    reader: MaskingReader, scan: VaultScan, requests: EditRequests
) -> Iterator[tuple[str, str]]:
    """Yields the conflict copies and trashed versions of erased notes, each with a reason."""
    erased = requests.erased.keys()
    for path in scan.files:
        if is_conflict_copy(path) and path not in erased and get_original_path(path) in erased:
            yield path, "a conflict copy of a forgotten note"
    trash = defaultdict(list)
    for path in filter(is_in_trash, scan.hidden_notes.keys() - erased):
        name = fold_name(get_stem(get_original_path(path)))
        for key in {name, _DUPLICATE_SUFFIX.sub("", name), fold_name(scan.hidden_notes[path].id)}:
            trash[key].append(path)
    for original in filter(is_note, erased if trash else ()):
        with suppress(OSError):
            note = parse_note(original, reader.read_raw(original))
            for path in {*trash[fold_name(get_stem(original))], *trash[fold_name(note.info.id)]}:
                trashed = parse_note(path, reader.read_raw(path))
                if _is_same_note(trashed, note, match_title=requests.is_selected_by_name):
                    yield path, "an earlier version of a forgotten note, in the trash"


def _is_same_note(trashed: Note, note: Note, *, match_title: bool) -> bool:
    """The trash has no subdirectories, so a file with the same name may be a different note."""
    if "id" in trashed.properties and "id" in note.properties:
        return trashed.info.id == note.info.id
    if match_title and fold_name(trashed.info.title) == fold_name(note.info.title):
        return True
    shared_lines = {*map(fold, split_lines(trashed.body))} & {*map(fold, split_lines(note.body))}
    return any(map(is_distinctive, shared_lines)) or trashed.body == note.body


def _find_auxiliary_files(
    scan: VaultScan, erased: Set[str], revised: Set[str]
) -> Iterator[tuple[str, str]]:
    """Yields the editor backups and trash metadata of changed notes, each with a reason."""
    changed = erased | revised
    for path in scan.unindexed_files:
        # A freedesktop.org trash has the original path of `files/NAME` in `info/NAME.trashinfo`.
        if info := re.fullmatch(r"(.+)/info/([^/]+)\.trashinfo", path):
            if f"{info[1]}/files/{info[2]}" in erased:
                yield path, "the trash's record of a forgotten note"
        elif is_editor_backup(path) and get_original_path(path) in changed:
            yield path, "an editor's backup of a forgotten note"
