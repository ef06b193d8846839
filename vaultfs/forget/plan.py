"""The plan of a forget, the interface for contributing to it, and its encrypted storage.

The encoded field names of these structs are a stored format. A preview is encrypted with a key
derived from its plan id, which vaultfs does not store. The journal is encrypted with a key derived
from the vault's hash key, and exists from confirmation until verification ends.
"""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from indexer.model import NoteInfo
from mount.backend import ReadableContent
from vaultfs.core.errors import NotFound
from vaultfs.core.files import sync_directory, write_private_file
from vaultfs.core.services import ForgottenContent
from vaultfs.forget.attributes import Attribute
from vaultfs.forget.matching import TextMatcher
from vaultfs.forget.tombstones import Tombstone
from vaultfs.protocol.operations.forget import (
    Action,
    Intent,
    KeptFile,
    PlannedChange,
    PlannedRecord,
    PlannedVersions,
)
from vaultfs.store.directory import VaultDirectory

FORMAT = 1
# The status of a derived note that lost a source. It keeps its name, metadata and other `sources`.
# Rebuilding it writes a new body and sets the status to "active".
WITHHELD = "withheld"
_PREVIEW_TTL_SECONDS = 86_400
_MAX_PREVIEWS = 100


class Revision(NamedTuple):
    """The new content of a derived note, and how the preview labels the change."""

    data: bytes
    action: Action = "rewrite"


class PlanParticipant:
    """A mixin for a service that contributes to the plan of a forget."""

    def get_incomplete_buffers(self) -> Mapping[str, ReadableContent]:
        """Returns the write buffers that cannot be saved, because they are incomplete rewrites."""
        return {}

    async def save_buffers(self) -> None:
        """Saves all other buffered writes, so that the plan includes them."""

    def preview_forget(
        self, forgotten: ForgottenContent, erased_paths: Set[str]
    ) -> list[PlannedRecord]:
        """Returns the records that `forget` will delete once `erased_paths` are erased."""
        return []

    def remove_turns(self, path: str, data: bytes, start: float, end: float) -> bytes | None:
        """Returns the conversation `data` without its turns from time `start` up to `end`.

        Returns b"" if no turn remains, and None if this service does not write such notes.
        """
        return None

    def revise_note(self, path: str, data: bytes, sources: list[NoteInfo]) -> Revision | None:
        """Returns a derived note as it should be with only `sources` remaining. Writes nothing.

        It must be deterministic. Links to erased notes are removed afterwards. If every
        participant returns None, the note is emptied and gets the status `WITHHELD`.
        """
        return None


class Edit(Struct, kw_only=True):
    """The change to one file. `PlannedChange` documents the fields that the preview shows."""

    path: str
    action: Action
    reason: str
    checksum: str  # SHA-256 of the content that the edit was computed from
    data: bytes | None = None  # the new content; None erases the file
    is_memory: bool = False  # false for a copy, or a file that only links to a forgotten note
    passages: list[str] = []
    matches: list[list[tuple[int, int]]] = []
    more_passages: int = 0
    # The file changes by itself, like a generated page, so a change does not invalidate a preview.
    is_volatile: bool = field(default=False, name="is_restless")

    def to_planned(self) -> PlannedChange:
        return msgspec.convert(self, PlannedChange, from_attributes=True)


class VerificationTargets(Struct, kw_only=True):
    """What verification searches for."""

    matcher: TextMatcher | None = field(name="needle")
    scope: frozenset[str] | None  # the files that must not match; None for all files
    raw: bool  # whether a match inside a masked value counts
    sample_lines: list[str] = field(name="lines")
    documents: list[str] = []  # the PDFs and Office files whose extracted text matches


class HistoryEdits(Struct):
    """The changes to the history, by the ids of its files and versions."""

    erased_files: list[int] = []  # also lose the versions that were added after planning
    erased_versions: list[int] = []
    deleted_files: list[int] = []  # erased from the vault, but have versions without the text
    rewritten: list[tuple[int, bytes]] = []
    unedited_files: list[PlannedVersions] = []  # for the preview: they have no `Edit`

    def count_versions(self) -> int:
        return len(self.erased_versions) + len(self.rewritten)


class Plan(Struct, kw_only=True):
    """Every change that a forget makes, computed before any is applied."""

    edits: list[Edit]
    attributes: list[Attribute] = []  # removed from the files that remain
    directories: list[str] = field(name="folders")  # removed if they become empty
    sealed_names: set[str] = field(name="boxes")
    tombstone: Tombstone
    verification: VerificationTargets = field(name="probes")
    kept_files: list[KeptFile] = field(name="left")
    history: HistoryEdits = field(default_factory=HistoryEdits)
    failures: list[str] = field(default_factory=list, name="missed")  # set when it is applied

    def compute_checksum(self) -> str:
        """Returns a digest of the changes that the user confirms."""
        changes = [(e.path, e.action, e.checksum) for e in self.edits if not e.is_volatile]
        deleted = [file.path for file in self.history.unedited_files if file.is_deleted]
        attributes = [(attribute.path, attribute.name) for attribute in self.attributes]
        return hashlib.sha256(json.dumps([*changes, *deleted, *attributes]).encode()).hexdigest()


class StoredPreview(Struct, kw_only=True):
    """What a confirmation needs to rebuild a plan and compare it with the preview."""

    format: int = FORMAT
    intent: Intent
    as_owner: bool
    plan_checksum: str = field(name="decisions")
    target_paths: list[str] = field(name="targets")


class JournalEntry(Struct, kw_only=True):
    """A confirmed plan."""

    format: int = FORMAT
    name: str  # of its preview and its tombstone
    plan: Plan
    # Once set, recovery does not touch the vault's files, which may have been saved again.
    is_erased: bool = False


class PreviewStore:
    """One file per preview: a line of keyed hashes of its subjects, then the ciphertext."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def add(self, preview: StoredPreview, subjects: Set[str]) -> str:
        """Returns the plan id. `subjects` are keyed hashes of the plan's text and paths."""
        plan_id = os.urandom(12).hex()
        ciphertext = _encrypt(preview, _derive_key(plan_id.encode(), b"preview"))
        self.prune()
        path = self._get_path(derive_plan_name(plan_id))
        write_private_file(path, " ".join(subjects).encode() + b"\n" + ciphertext)
        return plan_id

    def load(self, plan_id: str) -> StoredPreview:
        self.prune()
        key = _derive_key(plan_id.encode(errors="replace"), b"preview")
        with suppress(FileNotFoundError):
            ciphertext = self._get_path(derive_plan_name(plan_id)).read_bytes().partition(b"\n")[2]
            if preview := _decrypt(ciphertext, [key], StoredPreview):
                return preview
        raise NotFound("plan not found: it was confirmed, is obsolete or is more than a day old")

    def drop(self, name: str) -> None:
        """Deletes the preview `name`, and every preview that shares a subject with it."""
        with suppress(FileNotFoundError):
            own_path = self._get_path(name)
            subjects = _read_subjects(own_path)
            for path in self._directory.glob("*.preview"):
                if path != own_path and subjects & _read_subjects(path):
                    path.unlink()
            own_path.unlink()

    def prune(self) -> None:
        """Deletes expired and excess previews, and temporary files left by a crash."""
        for path in self._directory.glob(".*.tmp"):
            path.unlink()
        newest_first = sorted(self._directory.glob("*.preview"), key=os.path.getmtime, reverse=True)
        for index, path in enumerate(newest_first):
            if index >= _MAX_PREVIEWS or path.stat().st_mtime < time.time() - _PREVIEW_TTL_SECONDS:
                path.unlink()

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{name}.preview"


class ForgetJournal:
    """Stores the one confirmed plan that is in progress."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "journal"

    def exists(self) -> bool:
        return self._path.exists()

    def write(self, entry: JournalEntry, hash_keys: Sequence[bytes]) -> None:
        write_private_file(self._path, _encrypt(entry, _derive_key(hash_keys[0], b"journal")))

    def read(self, hash_keys: Sequence[bytes]) -> JournalEntry | None:
        """Returns None if the journal is corrupt or its key was replaced."""
        keys = [_derive_key(key, b"journal") for key in hash_keys]
        return _decrypt(self._path.read_bytes(), keys, JournalEntry)

    def delete(self) -> None:
        self._path.unlink()
        sync_directory(self._path.parent)


def derive_plan_name(plan_id: str) -> str:
    """Returns the file name stem of a plan's preview and tombstone, which hides `plan_id`."""
    return _derive_key(plan_id.encode(errors="replace"), b"name")[:12].hex()


def compute_file_checksum(root: VaultDirectory, path: str) -> str | None:
    """Returns the value for `Edit.checksum`, or None if `path` is not a file."""
    try:
        with open(root.open(path), "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return None


def _derive_key(secret: bytes, purpose: bytes) -> bytes:
    return hashlib.blake2b(secret, digest_size=SecretBox.KEY_SIZE, person=purpose).digest()


def _encrypt(record: Struct, key: bytes) -> bytes:
    # Unlike msgspec, the `json` module can encode file names that are not valid UTF-8.
    return bytes(SecretBox(key).encrypt(json.dumps(msgspec.to_builtins(record)).encode()))


def _decrypt[T](ciphertext: bytes, keys: Sequence[bytes], record_type: type[T]) -> T | None:
    for key in keys:
        with suppress(CryptoError, ValueError):
            record = json.loads(SecretBox(key).decrypt(ciphertext))
            return msgspec.convert(record, record_type) if record["format"] == FORMAT else None
    return None


def _read_subjects(path: Path) -> set[bytes]:
    with path.open("rb") as file:
        return set(file.readline().split())
