"""Builds the plan for a selection. It saves open files first, and changes nothing else."""

import math
import posixpath
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import trio

from indexer.model import NoteInfo
from indexer.note.paths import get_stem, is_hidden, strip_md_suffix
from vaultfs.core.caller import DAEMON
from vaultfs.core.errors import Conflict, NotFound
from vaultfs.forget.documents import search_documents
from vaultfs.forget.edits import EditRequests, PlannedEdits, RevisedNote, compute_edits
from vaultfs.forget.matching import TextMatcher, fold
from vaultfs.forget.old_versions import (
    HistoryRequests,
    PlannedHistory,
    list_original_paths,
    plan_history_edits,
)
from vaultfs.forget.plan import HistoryEdits, Plan, PlanParticipant, Revision, VerificationTargets
from vaultfs.forget.scan import VaultScan, get_original_path, is_in_trash, is_protected, scan_vault
from vaultfs.forget.scrub import withhold_note
from vaultfs.forget.sealed_values import SealedValueSearch, get_full_tags
from vaultfs.forget.selection import (
    Period,
    Selection,
    SourceSupport,
    compute_cascade,
    find_derived_notes,
    get_support,
    has_time_of_day,
    select_notes,
)
from vaultfs.forget.tombstones import CaptureRule, Tombstone, TombstoneHasher
from vaultfs.history.database import HistoryDatabase, HistoryError
from vaultfs.history.service import HistoryService
from vaultfs.notes.lookup import find_note
from vaultfs.notes.note_editor import NoteEditError
from vaultfs.protocol.operations.forget import KeptFile
from vaultfs.redact.exemptions import is_binary, read_sample
from vaultfs.store.reader import MAX_TEXT_BYTES
from vaultfs.store.vault import Vault

# The conversation in which the user asks to forget a text usually repeats that text afterwards.
_CAPTURE_BLOCK_SECONDS = 86_400


async def build_plan(
    vault: Vault,
    history: HistoryService,
    participants: Sequence[PlanParticipant],
    selection: Selection,
    *,
    as_owner: bool,
) -> Plan:
    """With `as_owner`, the text also matches inside sealed and masked values."""
    for participant in participants:
        await participant.save_buffers()
    await vault.store.deferred_sealer.seal_pending()
    # Reading a buffer seals its values, so it must precede the snapshot of the sealed values.
    buffers = dict(_read_incomplete_buffers(participants)) if selection.text else {}
    database = None
    with suppress(HistoryError):  # verification reports a history that cannot be read
        database = await history.synchronize("")
    ciphertexts = database.read_ciphertexts() if database else {}
    sealed = await trio.to_thread.run_sync(SealedValueSearch, vault, ciphertexts)
    matcher, matching_names = None, set[str]()
    if text := selection.text:
        matcher, matching_names = await trio.to_thread.run_sync(
            lambda: sealed.build_matcher(text, match_parts=as_owner)
        )
    for path, data in buffers.items():
        # Saving the buffer would write a partial file, and discarding it would lose data.
        if matcher and matcher.matches_bytes(data):
            raise Conflict(f"{path} is being written and contains the text: close it and retry")
    await vault.index.request_scan()
    scan = await vault.index.run_in_worker(scan_vault, matcher, raw=as_owner)
    if matcher:
        await search_documents(vault, scan, matcher)
    planner = _Planner(vault, database, participants, selection, scan, matcher)
    await planner.select_files()
    await planner.follow_sources()
    planned = await vault.index.run_in_worker(compute_edits, scan, planner.requests)
    versions = await planner.plan_history(planned)
    scope = planner.requests.scope

    def find_unreferenced_names() -> set[str]:
        prefixes = sealed.find_prefixes(text) if text and (matching_names or as_owner) else set()
        removed = sealed.resolve(planned.removed_placeholders | versions.removed_placeholders)
        names = sealed.find_unreferenced(
            matching_names | prefixes | removed, planned.kept_placeholders
        )
        needed = sealed.resolve(versions.kept_placeholders)
        if scope is None:  # a version that was saved during typing must not keep a prefix
            needed -= sealed.find_unreferenced(matching_names | prefixes, ())
        return names - needed

    sealed_names = await trio.to_thread.run_sync(find_unreferenced_names)
    return Plan(
        edits=planned.edits,
        attributes=planned.attributes,
        directories=planner.list_removed_directories(),
        sealed_names=sealed_names,
        tombstone=planner.build_tombstone(planned, versions, sealed_names),
        history=versions.edits,
        verification=VerificationTargets(
            matcher=matcher,
            scope=scope,
            raw=as_owner,
            sample_lines=planned.sample_lines,
            documents=sorted(scan.matching_documents & planner.requests.matching_files),
        ),
        kept_files=[*planner.kept_files, *planned.kept_files, *planner.find_uneditable(planned)],
    )


def _read_incomplete_buffers(
    participants: Sequence[PlanParticipant],
) -> Iterator[tuple[str, bytes]]:
    for participant in participants:
        for path, content in participant.get_incomplete_buffers().items():
            if not (is_protected(path) or is_binary(read_sample(content.read), path)):
                yield path, content.read(0, MAX_TEXT_BYTES)


class _Planner:
    """Decides which files are erased, revised or scrubbed, and collects that in `requests`."""

    def __init__(
        self,
        vault: Vault,
        history: HistoryDatabase | None,
        participants: Sequence[PlanParticipant],
        selection: Selection,
        scan: VaultScan,
        matcher: TextMatcher | None,
    ) -> None:
        self._vault = vault
        self._history = history
        self._participants = participants
        self._selection = selection
        self._scan = scan
        self._named_paths: set[str] = set()
        # Directory and symlink names are matched only if no other selector limits the text.
        self._name_matcher = matcher if selection.is_text_only else None
        self.kept_files: list[KeptFile] = []
        self.requests = EditRequests(matcher=matcher, is_selected_by_name=bool(selection.notes))

    async def select_files(self) -> None:
        scan, requests = self._scan, self.requests
        if not self._selection.is_text_only:
            await self._select_notes()
        if requests.matcher is None:
            return
        matching, requests.incidental_files = scan.matching_files, scan.incidental_files
        if not self._selection.is_text_only:
            notes = {*requests.erased, *requests.revised}
            matching = {path for path in matching if {path, get_original_path(path)} & notes}
            requests.incidental_files = scan.incidental_files & notes
            requests.scope = frozenset(notes | matching)
        requests.matching_files, requests.revised = matching, {}
        requests.erased = {p: reason for p, reason in scan.erase_reasons.items() if p in matching}

    async def follow_sources(self) -> None:
        """Erases or revises the notes that are derived from the selected notes."""
        scan, requests = self._scan, self.requests
        rewritten = {*requests.matching_files, *requests.revised} - requests.erased.keys()
        cascade = await self._vault.index.query_graph(
            compute_cascade,
            set(requests.erased),
            rewritten,
            await self._compute_source_support(),
            scan.hidden_notes,
            scan.notes_with_web_sources,
        )
        requests.erased_notes = cascade.erased_notes
        requests.erased |= dict.fromkeys(cascade.fully_derived, "derived only from forgotten notes")
        for path, sources in cascade.partly_derived.items():
            self._revise_note(path, await self._read_file(path), sources)
        for paths, reason in (
            (cascade.derived_from_rewritten - rewritten, "derived from a note that loses passages"),
            (cascade.kept_sources, "a source of a forgotten note: it may have the same content"),
            (cascade.orphaned_attachments, "embedded only in forgotten notes"),
        ):
            self.kept_files += (KeptFile(path, reason) for path in sorted(paths))

    async def plan_history(self, planned: PlannedEdits) -> PlannedHistory:
        if self._history is None:
            return PlannedHistory(HistoryEdits())
        requests = HistoryRequests(
            selection=self._selection,
            named_paths=self._named_paths,
            edits=planned.edits,
            revised_paths=set(self.requests.revised),
            matcher=self.requests.matcher,
            scope=self.requests.scope,
            erased_notes=self.requests.erased_notes,
            sample_lines=planned.sample_lines,
        )
        return await self._vault.index.run_in_worker(
            plan_history_edits, self._history.path, requests
        )

    def list_removed_directories(self) -> list[str]:
        """Returns the directories whose name is itself forgotten, children before parents."""
        parents = {parent for path in self.requests.erased for parent in _iter_parents(path)}
        project = fold(self._selection.project or "")
        directories = (
            directory
            for directory in self._scan.directories
            if self._matches_directory_name(directory)
            or (directory in parents and directory.startswith("sessions/"))
            or (directory in parents and fold(posixpath.basename(directory)) == project)
        )
        return sorted(directories, reverse=True)

    def find_uneditable(self, planned: PlannedEdits) -> Iterator[KeptFile]:
        """Yields the directories, symlinks and unreadable files that the user must handle."""
        scan, erased = self._scan, {edit.path for edit in planned.edits if edit.data is None}
        for directory in filter(self._matches_directory_name, scan.directories):
            if any(path.startswith(f"{directory}/") and path not in erased for path in scan.files):
                yield KeptFile(directory, "a directory with the text in its name: rename it")
        for path, text in scan.symlinks.items():
            if self._name_matcher and self._name_matcher.matches(text):
                yield KeptFile(path, "a symlink with the text in its name or target: remove it")
        yield from (KeptFile(path, "could not be read") for path in sorted(scan.unreadable_files))

    def build_tombstone(
        self, planned: PlannedEdits, versions: PlannedHistory, sealed_names: set[str]
    ) -> Tombstone:
        hasher, now = TombstoneHasher(self._vault.store.redactor.policy.hash_keys[0]), time.time()
        # A capture rule blocks a project or a period, and is much smaller than their line hashes.
        lines = planned.erased_lines if self._selection.notes or self._selection.text else ()
        tags = get_full_tags(
            planned.removed_placeholders - planned.kept_placeholders - versions.kept_placeholders
        )
        paths = {edit.path for edit in planned.edits if edit.is_memory} | versions.deleted_paths
        return Tombstone(
            key_id=hasher.key_id,
            time=now,
            rules=tuple(self._build_capture_rules(hasher, now)),
            paths=frozenset(map(hasher.hash_text, paths)),
            lines=frozenset(map(hasher.hash_bytes, lines)),
            sealed_names=frozenset(map(hasher.hash_text, sealed_names | tags)),
        )

    async def _compute_source_support(self) -> dict[tuple[str, str], SourceSupport]:
        revised, support = self.requests.revised, {}
        if period := self._selection.period:
            derived = await self._vault.index.query_graph(find_derived_notes, set(revised))
            for note, source in derived:
                data, kept_turns = await self._read_file(note.path), revised[source].after
                support[note.path, source] = get_support(note, data, kept_turns, period.start)
        return support

    async def _read_file(self, path: str) -> bytes:
        await trio.lowlevel.checkpoint()  # a plan may read thousands of files
        return self._vault.store.read_raw(path)

    async def _select_notes(self) -> None:
        selection, scan = self._selection, self._scan
        for name in selection.notes:
            self._named_paths |= await self._resolve_name(name)
        notes = await self._vault.index.query_graph(
            select_notes, selection, self._named_paths, scan.hidden_notes, scan.session_ids
        )
        if selection.period:
            for note in notes:
                await self._select_by_time(note, selection.period)
            return
        paths = {note.path for note in notes}
        if not (selection.project or selection.session):
            paths |= self._named_paths.intersection(
                scan.files
            )  # includes attachments, which are not notes
        self.requests.erased = dict.fromkeys(paths, "selected")

    async def _resolve_name(self, name: str) -> set[str]:
        if name in self._scan.files and not is_protected(name):
            return {name}
        key = fold(strip_md_suffix(name))
        removed = list_original_paths(self._history) if self._history else set()
        exact = {pair[0] for pair in removed if key in (fold(strip_md_suffix(p)) for p in pair)}
        try:
            path = (await find_note(self._vault, DAEMON, name)).path
        except NotFound:
            if not (paths := exact or self._find_removed_by_name(name, removed)):
                raise
            return paths
        return exact if exact and fold(strip_md_suffix(path)) != key else {path}

    def _find_removed_by_name(self, name: str, removed: set[tuple[str, str]]) -> set[str]:
        """Returns the trashed and deleted notes with the file name, title or id `name`."""
        key = fold(strip_md_suffix(name))
        paths = {path for path, original in removed if fold(get_stem(original)) == key}
        with_known_path = {path for path, original in removed if path != original}
        for path, info in self._scan.hidden_notes.items():
            # The trash keeps only the file name, so without the history any directory matches.
            keys = {key} if path in with_known_path else {key, fold(get_stem(name))}
            if is_in_trash(path) and keys & {*map(fold, (get_stem(path), info.title, info.id))}:
                paths.add(path)
        return paths

    async def _select_by_time(self, note: NoteInfo, period: Period) -> None:
        requests, path = self.requests, note.path
        if path in self._scan.session_ids:
            data = await self._read_file(path)
            results = (
                p.remove_turns(path, data, period.start, period.end) for p in self._participants
            )
            if (kept := next((r for r in results if r is not None), None)) is not None:
                if not kept:
                    requests.erased[path] = "all of its turns are in the period"
                elif kept != data:
                    reason = "has turns in the period"
                    requests.revised[path] = RevisedNote(data, kept, "rewrite", reason)
                return
        if note.created is None and path in self._scan.generated_pages:
            return  # its modification time is only the time of its last refresh
        is_selected, by_timestamp = period.contains_note(note), period.contains_timestamp(note)
        if is_selected != by_timestamp and has_time_of_day(path, await self._read_file(path)):
            is_selected = by_timestamp
        if is_selected:
            event = "last changed" if note.created is None else "created"
            requests.erased[path] = f"{event} in the period"
        elif is_selected is None:
            self.kept_files.append(KeptFile(path, "its day is only partly in the period"))

    def _revise_note(self, path: str, data: bytes, sources: list[NoteInfo]) -> None:
        revisions = (
            participant.revise_note(path, data, sources) for participant in self._participants
        )
        try:
            revision = next(filter(None, revisions), None)
            revision = revision or Revision(withhold_note(path, data), "withhold")
        except NoteEditError:
            self.kept_files.append(
                KeptFile(path, "derived in part, but its frontmatter is invalid")
            )
        else:
            reason = "derived in part from forgotten notes"
            self.requests.revised[path] = RevisedNote(data, revision.data, revision.action, reason)

    def _build_capture_rules(self, hasher: TombstoneHasher, now: float) -> Iterator[CaptureRule]:
        selection, matcher, ids = self._selection, self.requests.matcher, self._scan.session_ids
        erased_ids = {ids[path] for path in self.requests.erased if path in ids}
        if erased_ids and not selection.period:
            yield CaptureRule(sessions=frozenset(map(hasher.hash_text, erased_ids)), end=now)
        named_ids = {ids[path] for path in self._named_paths if path in ids}
        if selection.notes and not named_ids:
            return
        sessions = named_ids or set(filter(None, [selection.session]))
        period = selection.period or Period(-math.inf, math.inf, None)
        # A conversation is blocked permanently. A project's future turns are captured again.
        expiry = now + _CAPTURE_BLOCK_SECONDS if matcher else math.inf if sessions else now
        end = min(period.end, expiry)
        yield CaptureRule(
            project=selection.project and hasher.hash_text(selection.project),
            sessions=frozenset(map(hasher.hash_text, sessions)),
            start=period.start if math.isfinite(period.start) else None,
            end=end if math.isfinite(end) else None,
            phrases=frozenset(map(hasher.hash_phrase, matcher.get_literals() if matcher else ())),
        )

    def _matches_directory_name(self, path: str) -> bool:
        matcher = self._name_matcher
        return bool(matcher and not is_hidden(path) and matcher.matches(posixpath.basename(path)))


def _iter_parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
