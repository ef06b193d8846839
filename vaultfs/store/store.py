"""The only way to modify the VAULT directory: redact, seal, then commit atomically.

Every change of content or of a directory entry passes through `Committer.commit`. The store runs on
the daemon's main thread, so a read and a write with no `await` between them are a transaction.
Failures are raised as OSError.
"""

import errno
import itertools
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import FileIO

import trio

from indexer.note.paths import format_conflict_path
from vaultfs.core.caller import Caller
from vaultfs.core.files import FileVersion, get_content_version
from vaultfs.core.kinds import Kind
from vaultfs.core.programs import identify_program
from vaultfs.redact.redactor import Redaction, Redactor, rewrite_as_utf8
from vaultfs.redact.shown_values import ShownValues
from vaultfs.redact.typed_values import TypedValues
from vaultfs.store.change import Change
from vaultfs.store.commit import Committer
from vaultfs.store.deferred_sealing import DeferredSealer
from vaultfs.store.directory import VaultDirectory, get_parent, is_private, join_path, make_os_error
from vaultfs.store.file_metadata import inherit_on_rename
from vaultfs.store.preparation import PreparedText, RedactedText
from vaultfs.store.previous_version import PreviousVersion, VersionHistory
from vaultfs.store.read_versions import ReadVersions
from vaultfs.store.reader import (
    CONFIG_DIRECTORY_NAME,
    MaskingReader,
    check_public,
    check_text_size,
    read_file_sample,
)
from vaultfs.store.renaming import needs_scan_before_move
from vaultfs.store.sealed import SealedValues
from vaultfs.store.secret_scan import ScanCache
from vaultfs.store.stale_saves import StaleSaveMerger
from vaultfs.store.verbatim import VerbatimWriter
from vaultfs.store.workers import STREAM_BYTES, WorkerPool
from vaultfs.store.writer import DirectoryWriter, Times, can_fill_in_place, finalize_file, set_mode

MAX_PATH_BYTES = 1024  # PATH_MAX on macOS


class Store(MaskingReader):
    """Reads and modifies the VAULT directory, and publishes each change to its subscribers."""

    def __init__(self, directory: VaultDirectory, redactor: Redactor, sealed: SealedValues) -> None:
        super().__init__(directory, redactor)
        self.sealed = sealed
        # Each is called with the path, uid and pid when the mount opens a file for reading.
        self.read_observers: list[Callable[[str, int, int], None]] = []
        self.scan_cache = ScanCache()
        self.workers = WorkerPool(self)
        self.deferred_sealer = DeferredSealer(self)
        self.history: VersionHistory | None = None
        self.shown_values = ShownValues()
        self.typed_values = TypedValues(self.shown_values)
        self.read_versions = ReadVersions(self)
        self.stale_saves = StaleSaveMerger(self)
        self.committer = Committer(self)
        self.subscribe = self.committer.subscribe
        self.verbatim = VerbatimWriter(self)
        self._writer = DirectoryWriter(directory)
        self._last_synced: FileVersion | None = None

    def report_external_change(self, path: str, moved_from: str | None = None) -> None:
        """Publishes a change that the watcher observed in the VAULT directory."""
        self.committer.publish(Change(path, moved_from))

    def exists(self, path: str) -> bool:
        return self.directory.stat_or_none(path) is not None

    def get_previous(self, path: str) -> PreviousVersion | None:
        """Returns the entry that a change at `path` would replace."""
        status = self.directory.stat_or_none(path)
        return PreviousVersion(self, path, status) if status else None

    def get_conflict_path(self, path: str) -> str:
        """Returns an unused path for a conflict copy of `path`."""
        # An existing name can contain a detected value, but a new name must not.
        path = join_path(get_parent(path), os.fsdecode(self.redactor.redact_name(path).data))
        now = time.localtime()
        candidates = (format_conflict_path(path, now, number) for number in itertools.count(1))
        return next(itertools.filterfalse(self.exists, candidates))

    def list_syncthing_conflicts(self, path: str) -> list[str]:
        """Returns the paths of the conflict copies that Syncthing made of `path`."""
        directory, name = os.path.split(path)
        prefix = f"{os.path.splitext(name)[0]}.sync-conflict-"
        names = os.listdir(self.directory.root / directory)
        return [join_path(directory, name) for name in sorted(names) if name.startswith(prefix)]

    def detect(self, data: bytes, path: str, previous: bytes = b"") -> Redaction:
        return self.scan_cache.redact(self.redactor, data, path, previous)

    def redact(
        self, data: bytes, path: str = "", previous: bytes = b"", *, caller: Caller | None = None
    ) -> Redaction:
        """Redacts `data` and seals its values, so that the caller can discard the original."""
        detect = partial(self.detect, path=path, previous=previous)
        redact_shown = partial(self.shown_values.redact, self.redactor, path=path)
        if caller and caller.interface == "mount" and caller.pid:
            identify_writer = partial(identify_program, caller.pid)
            redaction = self.typed_values.redact(
                data, path, previous, identify_writer, detect, redact_shown
            )
        else:
            redaction = redact_shown(detect(data))
        self.sealed.seal(redaction.secrets)
        return redaction

    def redact_text(self, text: str, path: str = "") -> str:
        return rewrite_as_utf8(text, lambda data: self.redact(data, path).data)

    def check_name(self, path: str) -> None:
        """Validates a new path that a command was given. The mount has no limit on path length."""
        if len(os.fsencode(path)) > MAX_PATH_BYTES:
            raise OSError(errno.ENAMETOOLONG, f"a path may have at most {MAX_PATH_BYTES:,} bytes")
        self._check_new_entry(path)

    def write(
        self,
        path: str,
        data: bytes,
        *,
        caller: Caller,
        durable: bool = False,
        exclusive: bool = False,
        redacted: Sequence[Kind] = (),
        copy_metadata_from: os.stat_result | None = None,
        times: Times | None = None,
        previous: PreviousVersion | None = None,
        baseline: bytes | None = None,
        prepared: PreparedText | None = None,
    ) -> Redaction:
        """Creates or replaces a file and its missing directories. Returns the stored content.

        The write survives a killed daemon once this returns, and with `durable` power loss too.
        `redacted` has the kind of each value that the caller has already replaced.
        `copy_metadata_from` gives a new file its mode and owner. `previous` is the result of
        `get_previous`, if the caller has it. `baseline` is the text that the writer started from,
        by default the previous version: the redactor compares the two to find an extended value.
        `prepared` is a valid result of `prepare_text` for `data`; it may omit the secrets.
        """
        previous = self._check_target(path, previous, exclusive=exclusive)
        if prepared:
            stored = Redaction(prepared.text.data, list(prepared.text.secrets))
            redacted = (*redacted, *prepared.text.redacted[len(stored.secrets) :])
        elif self.is_exempt(path, data):
            stored = Redaction(data, [])
        else:
            check_text_size(path, len(data))
            if baseline is None:
                baseline = previous.text if previous else b""
            stored = self.redact(data, path, baseline, caller=caller)
        change = Change(path, caller=caller, redacted=(*redacted, *_get_kinds(stored)))
        metadata = previous.status if previous else copy_metadata_from
        sync = self._prepare_target(path, previous, caller) or durable
        with self.committer.commit(change, previous, durable=durable, stored=stored):
            if prepared and prepared.temporary:
                with FileIO(self.directory.open(prepared.temporary)) as file:
                    finalize_file(file.fileno(), metadata, times, sync=sync)
                    self._writer.rename(prepared.temporary, path)
                    status, prepared.temporary = os.fstat(file.fileno()), None
                self.scan_cache.add_summary(status, prepared.text.summary)
            elif previous and can_fill_in_place(previous.status, len(stored.data)):
                status = self._writer.append(path, stored.data, times, sync=sync)
            else:
                status = self._writer.replace(path, stored.data, metadata, times, sync=sync)
            self._last_synced = get_content_version(status) if sync else None
        return stored

    def append(
        self,
        previous: PreviousVersion,
        text: RedactedText,
        *,
        caller: Caller,
        durable: bool,
        times: Times,
    ) -> None:
        """Appends the result of `redact_appended` in place, which destroys no stored byte."""
        change = Change(previous.path, caller=caller, redacted=text.redacted)
        stored, previous.is_changed_in_place = Redaction(text.data, []), True
        with self.committer.commit(
            change, previous, durable=durable, stored=stored, is_append=True
        ):
            status = self._writer.append(previous.path, text.data, times, sync=durable)
            self.scan_cache.pop_summary(previous.status)
            # Another size means that an external append, which was not scanned, came first.
            if status.st_size == previous.status.st_size + len(text.data):
                self.scan_cache.add_summary(status, text.summary)

    def patch(
        self,
        previous: PreviousVersion,
        apply: Callable[[int], None],
        *,
        caller: Caller,
        durable: bool,
        times: Times,
    ) -> None:
        """Calls `apply` with a descriptor of the stored file. The result must be exempt."""
        previous.is_changed_in_place = True
        with (
            self.committer.commit(Change(previous.path, caller=caller), previous, durable=durable),
            FileIO(self.directory.open(previous.path, os.O_WRONLY), "w") as file,
        ):
            apply(file.fileno())
            finalize_file(file.fileno(), None, times, sync=durable)

    def install_temporary(
        self,
        path: str,
        temporary: str,
        *,
        caller: Caller,
        durable: bool,
        copy_metadata_from: os.stat_result,
        times: Times,
        previous: PreviousVersion | None,
    ) -> None:
        """Like `write`, for exempt content that is already in a temporary file."""
        previous = self._check_target(path, previous)
        metadata = previous.status if previous else copy_metadata_from
        sync = self._prepare_target(path, previous, caller) or durable
        with FileIO(self.directory.open(temporary)) as file:
            if not self.is_exempt(path, read_file_sample(file.fileno())):
                raise make_os_error(errno.EPERM, path, "text cannot be stored without redaction")
            finalize_file(file.fileno(), metadata, times, sync=sync)
        with self.committer.commit(Change(path, caller=caller), previous, durable=durable):
            self._writer.rename(temporary, path)

    def create(self, path: str, mode: int, *, caller: Caller | None) -> None:
        """Creates an empty file with exactly `mode`, or raises FileExistsError."""
        self._check_new_entry(path)
        with (
            self.committer.commit(Change(path, caller=caller), stored=Redaction(b"", [])),
            FileIO(self._writer.create(path, mode)) as file,
        ):
            set_mode(file.fileno(), mode)

    def rename(self, source: str, target: str, *, caller: Caller) -> None:
        """Like rename(2), so it replaces `target`. Redacts files that leave an exemption."""
        check_public(source)
        check_public(target)
        status, replaced = self.directory.stat(source), self.get_previous(target)
        if not replaced:
            self._check_new_entry(target)
        if stat.S_ISREG(status.st_mode):
            self._redact_before_move(source, target, status, replaced, caller)
            is_synced = get_content_version(status) == self._last_synced
            if replaced and replaced.has_content and not is_synced:
                self._writer.sync(source)  # otherwise power loss can leave neither version
        elif stat.S_ISDIR(status.st_mode) and self._may_leave_exemption(source, target):
            for path, file_status in list(self.directory.iter_files(source)):
                self._redact_before_move(
                    path, target + path[len(source) :], file_status, None, caller
                )
        with (
            self.committer.commit(Change(target, source, caller), replaced),
            self.keep_summary(status, target),
        ):
            if replaced and replaced.is_file and stat.S_ISREG(status.st_mode):
                inherit_on_rename(self.directory, source, target)
            self._writer.rename(source, target)

    async def prepare_sync(self, path: str) -> None:
        """Writes a large file's data to disk in a thread, so that the next fsync is short."""
        status = self.directory.stat(path)
        if status.st_size > STREAM_BYTES and get_content_version(status) != self._last_synced:
            await trio.to_thread.run_sync(self._writer.sync, path)

    def unlink(self, path: str, *, caller: Caller) -> None:
        check_public(path)
        with self.committer.commit(Change(path, caller=caller), self.get_previous(path)):
            self._writer.unlink(path)

    def mkdir(self, path: str, mode: int = 0o777, *, caller: Caller) -> None:
        self._check_new_entry(path)
        with self.committer.commit(Change(path, caller=caller)):
            self._writer.mkdir(path, mode)

    def make_directories(self, path: str, *, caller: Caller) -> None:
        """Durably creates the directory `path` and its missing ancestors."""
        if path and not self.exists(path):
            self.check_name(path)
            self.make_directories(get_parent(path), caller=caller)
            self.mkdir(path, caller=caller)
            self._writer.sync(get_parent(path))

    def rmdir(self, path: str, *, caller: Caller) -> None:
        check_public(path)
        with self.committer.commit(Change(path, caller=caller)):
            self._writer.rmdir(path)

    def symlink(self, path: str, target: str, *, caller: Caller) -> None:
        self._check_new_entry(path)
        _reject_secrets(self.redactor.redact(os.fsencode(target), path), "a symlink's target")
        with self.committer.commit(Change(path, caller=caller)):
            self._writer.symlink(path, target)

    def chmod(self, path: str, mode: int) -> None:
        with self.keep_summary(self.directory.stat(path), path):
            self._writer.chmod(path, mode)

    def chown(self, path: str, uid: int, gid: int) -> None:
        self._writer.chown(path, uid, gid)

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None:
        with self.keep_summary(self.directory.stat(path), path):
            self._writer.utime(path, (atime_ns, mtime_ns))

    def sync(self, path: str) -> None:
        """Makes a file or directory, and its entry in its parent, survive power loss."""
        self._writer.sync(path)
        self._writer.sync(get_parent(path))

    def write_private(self, path: str, data: bytes) -> None:
        """Durably writes a record in a subdirectory of `.vaultfs`. `data` is not redacted."""
        if not is_private(path):
            raise make_os_error(errno.EINVAL, path, "not a path inside .vaultfs")
        self._writer.make_private_directory(get_parent(path), 0o777)
        self._writer.replace(path, data)
        self._writer.sync(get_parent(path))

    def stage_replacement(self, path: str, redacted_data: bytes) -> str:
        """Writes the content for `erase` to a temporary file and returns its path. Thread-safe."""
        return self._writer.write_temporary(redacted_data, self.directory.stat(path))[0]

    def discard_replacement(self, replacement: str) -> None:
        self._writer.discard_temporary(replacement)

    def erase(self, path: str, replacement: str | None = None, *, caller: Caller) -> None:
        """Deletes a file, or replaces it with a staged one, and seals nothing of its content.

        This is for forget. The change is durable once `sync` of the parent directory returns.
        """
        with self.committer.commit(Change(path, caller=caller), is_erasure=True):
            if replacement:  # an extended attribute can quote the erased text
                self._writer.rename(replacement, path, keep_attributes=False)
            else:
                self._writer.unlink(path)

    @contextmanager
    def keep_summary(self, status: os.stat_result, new_path: str) -> Iterator[None]:
        """Keeps a file in the scan cache across a block that changes its ctime, not its content."""
        summary = self.scan_cache.pop_summary(status)
        yield
        if summary:
            new_status = self.directory.stat(new_path)
            if os.path.samestat(status, new_status) and status.st_size == new_status.st_size:
                self.scan_cache.add_summary(new_status, summary)

    def _check_new_entry(self, path: str) -> None:
        """Rejects a name with a detected value: the writer would not find a redacted name."""
        check_public(path)
        _reject_secrets(self.redactor.redact_name(path), "a file name")

    def _check_target(
        self, path: str, previous: PreviousVersion | None, *, exclusive: bool = False
    ) -> PreviousVersion | None:
        """Validates a save at `path`, and returns the version that it replaces."""
        check_public(path)
        previous = previous or self.get_previous(path)
        if not previous:
            self._check_new_entry(path)
        elif exclusive:
            raise make_os_error(errno.EEXIST, path)
        elif not previous.is_file:
            raise make_os_error(errno.EISDIR, path, "not a file")
        return previous

    def _prepare_target(self, path: str, previous: PreviousVersion | None, caller: Caller) -> bool:
        """Creates missing directories. Returns True if the save replaces content and must sync."""
        if not previous:
            self.make_directories(get_parent(path), caller=caller)
        return bool(previous and previous.has_content)

    def _may_leave_exemption(self, source: str, target: str) -> bool:
        """Whether moving the directory `source` can give a file in it a stricter policy."""
        if self.is_obsidian_config(source) and CONFIG_DIRECTORY_NAME.fullmatch(target):
            return False
        return "/." in f"/{source}" or not self.redactor.policy.has_same_kinds_below(source, target)

    def _redact_before_move(
        self,
        source: str,
        target: str,
        status: os.stat_result,
        replaced: PreviousVersion | None,
        caller: Caller,
    ) -> None:
        if not needs_scan_before_move(self, source, target, status, replaced):
            return
        stored = self.redact(self.read_raw(source), target, replaced.text if replaced else b"")
        if stored.secrets:
            times = status.st_atime_ns, status.st_mtime_ns
            with self.committer.commit(Change(source, caller=caller, redacted=_get_kinds(stored))):
                self._writer.replace(source, stored.data, status, times)


def _reject_secrets(redaction: Redaction, subject: str) -> None:
    if secrets := redaction.secrets:
        raise OSError(errno.EPERM, f"{subject} may not hold a value of kind {secrets[0].kind}")


def _get_kinds(redaction: Redaction) -> tuple[Kind, ...]:
    return tuple(secret.kind for secret in redaction.secrets)
