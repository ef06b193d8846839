"""Plans, applies and verifies the part of a forget that changes the history."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import closing
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import trio
from msgspec import Struct

from indexer.documents.extractor import extract_text
from indexer.note.parse import parse_note
from indexer.note.paths import get_stem, needs_extraction
from vaultfs.forget.edits import select_sample_lines
from vaultfs.forget.matching import SampleFinder, TextMatcher, fold, split_lines
from vaultfs.forget.plan import Edit, HistoryEdits, Plan
from vaultfs.forget.scan import (
    NO_CONTENT_REASON,
    encode_binary_patterns,
    get_original_path,
    has_matching_title,
    is_in_trash,
    matches_file_name,
)
from vaultfs.forget.scrub import ErasedNotes, Scrubber, ScrubError, is_empty_after_scrub
from vaultfs.forget.selection import Selection
from vaultfs.forget.tombstones import TombstoneFilter
from vaultfs.history.database import IS_CURRENT, HistoryDatabase, Version
from vaultfs.history.service import HistoryService
from vaultfs.notes.saving import compute_checksum
from vaultfs.protocol.operations.forget import PlannedVersions
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.redact.placeholder import find_placeholders
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MaskingReader


class HistoryRequests(Struct, kw_only=True):
    """The planner's decisions about the vault, which `plan_history_edits` extends to versions."""

    selection: Selection
    named_paths: set[str]
    edits: list[Edit]
    revised_paths: set[str]  # notes that lose turns or derived content, which no matcher finds
    matcher: TextMatcher | None
    scope: frozenset[str] | None
    erased_notes: ErasedNotes
    sample_lines: list[str]


class PlannedHistory(Struct):
    edits: HistoryEdits
    deleted_paths: set[str] = set()  # of the selected notes that only the history has
    removed_placeholders: set[bytes] = set()
    kept_placeholders: set[bytes] = set()


def list_original_paths(database: HistoryDatabase) -> set[tuple[str, str]]:
    """Returns the last path of each deleted or trashed file, and its last path outside a trash."""
    pairs = set()
    for file_id, encoded, signature in database.execute("SELECT id, path, signature FROM files"):
        if is_in_trash(path := os.fsdecode(encoded)):
            paths = (version.path for version in database.list_versions(file_id))
            pairs.add((path, next(filterfalse(is_in_trash, paths), path)))
        elif signature is None:
            pairs.add((path, path))
    return pairs


@worker_task(retry=True)
def plan_history_edits(
    reader: MaskingReader, database_path: Path, requests: HistoryRequests
) -> PlannedHistory:
    with closing(HistoryDatabase(database_path)) as database:
        database.execute("BEGIN")  # one snapshot
        return _HistoryPlanner(reader, database, requests).build()


class _HistoryPlanner:
    def __init__(
        self, reader: MaskingReader, database: HistoryDatabase, requests: HistoryRequests
    ) -> None:
        self._reader = reader
        self._database = database
        self._requests = requests
        self._edits = {edit.path: edit for edit in requests.edits}
        self._files: dict[int, list[Version]] = defaultdict(list)  # oldest version first
        for version in database.select_versions("1 ORDER BY id"):
            self._files[version.file_id].append(version)
        self._result = PlannedHistory(HistoryEdits())
        self._samples = list(requests.sample_lines)
        self._extracted_texts: dict[str, str] = {}  # by checksum
        self._name_finder = SampleFinder(requests.erased_notes.names)

    def build(self) -> PlannedHistory:
        edits = self._result.edits
        scope = None if self._requests.scope is None else set(self._requests.scope)
        for file_id, versions in self._files.items():
            if self._is_selected_deleted_note(versions):
                if scope is not None:
                    scope.add(versions[-1].path)
                    continue
                self._result.deleted_paths.add(versions[-1].path)
                data = self._database.read_content(versions[-1].checksum) or b""
                note = parse_note(
                    versions[-1].path, data if is_markdown(versions[-1].path) else b""
                )
                self._samples += select_sample_lines(split_lines(note.searchable))
            elif not self._is_erased(versions[-1]):
                continue
            edits.erased_files.append(file_id)
            edits.erased_versions += (version.id for version in versions)
        erased_files = set(edits.erased_files)
        for file_id, versions in self._files.items():
            if file_id not in erased_files:
                is_in_scope = scope is None or versions[-1].path in scope
                self._plan_file(versions, self._requests.matcher if is_in_scope else None)
        self._collect_placeholders()
        edits.unedited_files = sorted(self._iter_unedited_files(), key=lambda file: file.path)
        return self._result

    def _iter_unedited_files(self) -> Iterator[PlannedVersions]:
        edits = self._result.edits
        erased, rewritten = set(edits.erased_versions), dict(edits.rewritten).keys()
        for versions in self._files.values():
            last, ids = versions[-1], {version.id for version in versions}
            counts = len(ids & erased), len(ids & rewritten)
            if any(counts) and last.path not in self._edits:
                yield PlannedVersions(last.path, *counts, is_deleted=last.action == "delete")

    def _is_erased(self, last: Version) -> bool:
        """Whether the file loses its whole history, as do deleted copies of an erased note."""
        path = get_original_path(last.path) if last.action == "delete" else last.path
        edit = self._edits.get(path)
        is_erased = edit and edit.data is None and edit.reason != NO_CONTENT_REASON
        return bool(is_erased) or path in self._requests.revised_paths

    def _is_selected_deleted_note(self, versions: list[Version]) -> bool:
        selection, last = self._requests.selection, versions[-1]
        if last.action != "delete" or selection.is_text_only:
            return False
        if selection.notes and get_original_path(last.path) not in self._requests.named_paths:
            return False
        if not is_markdown(last.path):
            return bool(selection.notes) and not (selection.project or selection.session)
        saves = [version.time for version in versions[:-1] or versions]
        note = parse_note(last.path, self._database.read_content(last.checksum) or b"", saves[-1])
        is_session = last.path.startswith("sessions/") or note.info.type == "session"
        session_id = str(note.properties.get("session") or get_stem(last.path))
        if not selection.matches_scope(note.info, session_id if is_session else None):
            return False
        if (period := selection.period) is None or period.contains_note(note.info):
            return True
        return is_session and saves[0] < period.end and period.start <= saves[-1]

    def _plan_file(self, versions: list[Version], matcher: TextMatcher | None) -> None:
        last, edits = versions[-1], self._result.edits
        exists = last.action != "delete"
        if exists and (edit := self._edits.get(last.path)) and edit.data is None:
            edits.deleted_files.append(last.file_id)
        for version in versions[:-1] if exists and last.path not in self._edits else versions:
            data = self._database.read_content(version.checksum) or b""
            has_old_path = not exists or version.path != last.path
            if (has_old_path and matcher and _matches_path(version.path, matcher)) or (
                scrubbed := self._scrub(version.path, data, matcher)
            ) is None:
                edits.erased_versions.append(version.id)
            elif scrubbed != data:
                edits.rewritten.append((version.id, self._reader.mask(version.path, scrubbed)))

    def _scrub(self, path: str, data: bytes, matcher: TextMatcher | None) -> bytes | None:
        """Returns `data` without the forgotten content, or None if the version must be erased."""
        if (
            matcher
            and data
            and needs_extraction(path)
            and matcher.matches(self._extract_text(path, data))
        ):
            return None
        if is_binary(data, path):
            return None if matcher and _matches_binary(data, matcher) else data
        matcher = matcher if matcher and matcher.matches_bytes(data) else None
        if matcher and has_matching_title(path, data, matcher):
            return None
        if matcher or (b"[" in data and self._name_finder.find(data)):
            try:
                scrubbed = Scrubber(matcher, self._requests.erased_notes).scrub(path, data)
            except ScrubError:
                return None if matcher else data
            if matcher and is_empty_after_scrub(path, data, scrubbed):
                return None
            data = scrubbed
        if self._has_sample(data):
            lines = data.splitlines(keepends=True)
            rest = b"".join(line for line in lines if _fold_line(line) not in self._erased_lines)
            # What remains of a copy is more likely an edit of the note than other content.
            if len(rest) < len(data) / 2 or self._has_sample(rest):
                return None
            data = rest
        return None if matcher and matcher.matches_bytes(data) else data

    def _extract_text(self, path: str, data: bytes) -> str:
        """Returns the masked text of a PDF or Office file, which its bytes do not reveal."""
        if (key := compute_checksum(data)) not in self._extracted_texts:
            mask = self._reader.redactor.mask_text
            self._extracted_texts[key] = extract_text(path, lambda _: data, mask).text
        return self._extracted_texts[key]

    def _has_sample(self, data: bytes) -> bool:
        samples = self._sample_finder.find(data)
        return bool(samples and samples - self._kept_samples)

    @cached_property
    def _erased_lines(self) -> set[bytes]:
        """The folded lines of every version of the erased notes, except blank lines and rules."""
        checksums = {
            version.checksum
            for file_id in self._result.edits.erased_files
            for version in self._files[file_id]
            if is_markdown(version.path)
        }
        contents = filter(None, map(self._database.read_content, checksums))
        lines = {_fold_line(line) for data in contents for line in data.splitlines()}
        return lines - {b"", b"---"}

    @cached_property
    def _sample_finder(self) -> SampleFinder:
        return SampleFinder(self._samples)

    @cached_property
    def _kept_samples(self) -> set[str]:
        """The lines of erased notes that a file in the vault keeps, as from a shared template."""
        samples: set[str] = set()
        for *_, last in self._files.values():
            if last.action != "delete":
                edit = self._edits.get(last.path)
                data = edit.data if edit else self._database.read_content(last.checksum)
                if data and not is_binary(data, last.path):
                    samples |= self._sample_finder.find(data)
        return samples

    def _collect_placeholders(self) -> None:
        result = self._result
        changed = {*result.edits.erased_versions, *dict(result.edits.rewritten)}
        for version_id, joined in self._database.execute(
            "SELECT id, placeholders FROM contents JOIN versions USING (checksum) "
            "WHERE placeholders NOT NULL"
        ):
            is_changed = version_id in changed
            target = result.removed_placeholders if is_changed else result.kept_placeholders
            target.update(joined.split(b"\0"))
        for _, data in result.edits.rewritten:
            result.kept_placeholders |= find_placeholders(data)


def iter_history_traces(
    database_path: Path, plan: Plan, kept_samples: Set[str]
) -> Iterator[Version]:
    """Yields the versions with forgotten content, among those that differ from a searched file."""
    targets, finder = plan.verification, SampleFinder(plan.verification.sample_lines)
    edited_paths = {edit.path for edit in plan.edits}
    erased_files = set(plan.history.erased_files)
    with closing(HistoryDatabase(database_path)) as database:
        database.execute("BEGIN")
        versions = database.select_versions(f"NOT {IS_CURRENT}")
        current = (database.find_existing_file(path) for path in edited_paths)
        versions += (database.list_versions(file_id, 1)[0] for file_id in filter(None, current))
        for version in versions:
            data = database.read_content(version.checksum) or b""
            is_in_scope = targets.scope is None or version.path in targets.scope
            matcher = targets.matcher if is_in_scope else None
            if is_binary(data, version.path):
                has_trace = bool(matcher and _matches_binary(data, matcher))
            else:
                has_match = matcher and matcher.matches_bytes(data)
                has_trace = bool(has_match or finder.find(data) - kept_samples)
            if has_trace or version.file_id in erased_files:
                yield version


async def erase_remotely_forgotten(history: HistoryService, forgotten: TombstoneFilter) -> None:
    """Erases the old versions that another machine's tombstones describe."""
    database = await history.synchronize()
    file_ids = database.execute(f"SELECT DISTINCT file_id FROM versions WHERE NOT {IS_CURRENT}")
    names = [*filter(forgotten.contains_sealed_value, database.read_ciphertexts())]
    is_changed = bool(names)
    history.erase_versions(sealed_names=names)
    for (file_id,) in file_ids:
        versions = history.archive.database.list_versions(file_id)
        if version_ids := _select_forgotten(history.archive.database, versions, forgotten):
            history.erase_versions(version_ids=version_ids)
            is_changed = True
        await trio.lowlevel.checkpoint()
    if is_changed:
        await history.purge()


def _select_forgotten(
    database: HistoryDatabase, versions: Sequence[Version], forgotten: TombstoneFilter
) -> list[int]:
    """`versions` are those of one file, newest first."""

    def matches(version: Version) -> bool:
        data = database.read_content(version.checksum) or b""
        text = "" if is_binary(data, version.path) else data.decode(errors="replace")
        return forgotten.matches_text(f"{version.path}\n\n{text}")

    if not versions:
        return []
    last, exists = versions[0], versions[0].action != "delete"
    old_versions = versions[exists:]
    is_erased = forgotten.is_invalidated if exists else forgotten.contains_path
    if is_erased(last.path):
        return [version.id for version in old_versions]
    if exists and matches(last) and not forgotten.contains_path(last.path):
        return []  # the note itself keeps the text, such as a line of a template
    return [version.id for version in old_versions if matches(version)]


def _fold_line(line: bytes) -> bytes:
    return fold(line.decode(errors="replace"))


def _matches_path(path: str, matcher: TextMatcher) -> bool:
    directory, name = posixpath.split(path)
    return matcher.matches(directory) or matches_file_name(name, matcher)


def _matches_binary(data: bytes, matcher: TextMatcher) -> bool:
    patterns = encode_binary_patterns(matcher.get_literals())
    return any(map(data.lower().__contains__, patterns))
