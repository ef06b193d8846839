"""Does the slow part of a read or a change of a large text before its synchronous call.

A preparation changes no note. The call that follows uses the result if it is still valid, and
otherwise does the work itself, so correctness never depends on a preparation.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import trio

from vaultfs.core.caller import Caller
from vaultfs.core.files import get_inode_version
from vaultfs.core.kinds import Kind
from vaultfs.redact import appending
from vaultfs.redact.redactor import Secret
from vaultfs.store.previous_version import PreviousVersion
from vaultfs.store.reader import check_text_size
from vaultfs.store.secret_scan import CleanText, has_stable_ctime
from vaultfs.store.workers import MAX_INLINE_REQUEST_BYTES
from vaultfs.store.writer import DirectoryWriter, Times

if TYPE_CHECKING:
    from vaultfs.store.store import Store

# The history looks for the values of a save in earlier versions, unless there are more than this.
MAX_TRACKED_SECRETS = 100


class RedactedText(NamedTuple):
    """A job's result."""

    data: bytes
    redacted: tuple[Kind, ...]  # the kind of each replaced value
    summary: CleanText
    secrets: tuple[Secret, ...] = ()  # all, or none if they would take long to unpickle


@dataclass
class PreparedText:
    """A redacted text whose values are sealed. It is valid while `state` is the store's."""

    text: RedactedText
    path: str  # selects the policy
    state: object
    temporary: str | None = None  # a synced file with the text

    def is_valid(self, store: Store) -> bool:
        return self.state == get_redaction_state(store, self.path)

    async def write_temporary(self, writer: DirectoryWriter) -> None:
        self.temporary, _ = await trio.to_thread.run_sync(writer.write_temporary, self.text.data)

    def discard_temporary(self, writer: DirectoryWriter) -> None:
        if self.temporary:
            writer.discard_temporary(self.temporary)
            self.temporary = None


def get_redaction_state(store: Store, path: str) -> object:
    """Changes with the policy at `path`, with the key, and when a sealed value is erased."""
    return store.redactor, store.get_kinds(path), store.sealed, store.sealed.erasure_count


async def prepare_text(store: Store, path: str, data: bytes, baseline: bytes) -> PreparedText:
    """The asynchronous form of `Store.redact`."""
    state = get_redaction_state(store, path)
    text = await store.workers.run(redact_text, path, data, baseline, True)
    return PreparedText(text, path, state)


@asynccontextmanager
async def prepare_write(store: Store, path: str, data: bytes) -> AsyncIterator[PreparedText | None]:
    """Yields the argument `prepared` of `Store.write`, which is valid until the next await.

    For a small or exempt file it yields None, and lets no other task run.
    """
    if len(data) <= MAX_INLINE_REQUEST_BYTES or store.is_exempt(path, data):
        yield None
        return
    check_text_size(path, len(data))
    writer, previous = DirectoryWriter(store.directory), store.get_previous(path)
    baseline = b""
    with suppress(FileNotFoundError):
        baseline = await trio.to_thread.run_sync(lambda: previous.text if previous else b"")
    prepared = await prepare_text(store, path, data, baseline)
    await prepared.write_temporary(writer)
    try:
        yield prepared if prepared.is_valid(store) else None
    finally:
        prepared.discard_temporary(writer)


def get_file_size(store: Store, path: str) -> int:
    status = store.directory.stat_or_none(path)
    return status.st_size if status else 0


async def write_if_unchanged(
    store: Store,
    previous: PreviousVersion,
    prepared: PreparedText,
    *,
    caller: Caller,
    times: Times | None = None,
) -> bool:
    """Replaces `previous`. Returns False if that file has changed or `prepared` is outdated."""
    writer, path = DirectoryWriter(store.directory), previous.path
    await prepared.write_temporary(writer)
    try:
        version = get_inode_version(store.directory.stat(path))
        if is_current := version == get_inode_version(previous.status) and prepared.is_valid(store):
            store.write(path, prepared.text.data, caller=caller, times=times, prepared=prepared)
        return is_current
    finally:
        prepared.discard_temporary(writer)


async def scan_range(
    store: Store, path: str, descriptor: int, offset: int, size: int, *, seal: bool
) -> RedactedText:
    """Masks a range of an open file. A whole file without a value is added to the scan cache."""
    redactor, descriptor = store.redactor, os.dup(descriptor)  # the owner may close it meanwhile
    try:
        status = os.fstat(descriptor)
        is_stable = has_stable_ctime(status)
        raw = await trio.to_thread.run_sync(os.pread, descriptor, size, offset)
        text = await store.workers.run(redact_text, path, raw, b"", seal)
        is_unchanged = get_inode_version(os.fstat(descriptor)) == get_inode_version(status)
    finally:
        os.close(descriptor)
    is_current = is_stable and is_unchanged and redactor is store.redactor
    if is_current and not text.redacted and len(raw) == status.st_size:
        store.scan_cache.add_summary(status, text.summary)
    return text


def redact_text(store: Store, path: str, data: bytes, baseline: bytes, seal: bool) -> RedactedText:
    data, secrets = (store.redact if seal else store.detect)(data, path, baseline)
    policy = store.redactor.policy
    summary = CleanText(
        policy.policy_hash,
        policy.get_kinds(path),
        appending.extract_context(data),
        appending.has_placeholder_tail(data),
    )
    kinds = tuple(secret.kind for secret in secrets)
    return RedactedText(
        data, kinds, summary, tuple(secrets if len(kinds) <= MAX_TRACKED_SECRETS else ())
    )


def redact_appended(store: Store, path: str, base: CleanText, data: bytes) -> RedactedText | None:
    """Redacts and seals `data`, which follows `base`. Returns None if that needs a full scan."""
    context = base.append_context
    if not context or not (
        redaction := appending.redact_appended(store.redactor, context, data, path)
    ):
        return None
    redaction = store.shown_values.redact(store.redactor, redaction, path)
    store.sealed.seal(redaction.secrets)
    summary = base._replace(
        append_context=appending.extract_context(context + redaction.data),
        has_placeholder_tail=base.has_placeholder_tail
        or appending.has_placeholder_tail(redaction.data),
    )
    return RedactedText(redaction.data, tuple(secret.kind for secret in redaction.secrets), summary)
