"""Redacts stored versions again, and keeps the sealed values that they refer to."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile

import trio
from ahocorasick_rs import BytesAhoCorasick, MatchKind

from vaultfs.core.kinds import Kind
from vaultfs.history.archive import Archive
from vaultfs.history.database import Content, HistoryDatabase, Version, encode_content
from vaultfs.redact import placeholder
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.redact.redactor import Redaction, Secret
from vaultfs.redact.restore import SealedNameIndex
from vaultfs.store.directory import get_parent, join_path
from vaultfs.store.packs import Ciphertexts
from vaultfs.store.store import Store

_VERSIONS_PER_QUERY = 256
# A shorter value, such as a PIN, also occurs as ordinary text.
_MIN_LITERAL_BYTES = 6
_MIN_PREFIX_BYTES, _MAX_PREFIX_BYTES = 10, 100
_KINDS_WITH_WORDS = ("email", "name", "keyword", "private_key")  # their prefixes are not secret


class _KnownSecrets:
    """Replaces given values where they are whole words. It can be pickled for a worker."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._secrets = list(secrets)
        values = [secret.value for secret in self._secrets]
        self._automaton = BytesAhoCorasick(values, MatchKind.LeftmostLongest)

    def __reduce__(self) -> tuple[object, ...]:
        return _KnownSecrets, (self._secrets,)

    def redact(self, data: bytes, kinds: Collection[Kind]) -> Redaction:
        replaced, secrets = bytearray(data), []
        for index, start, end in self._automaton.find_matches_as_indexes(data):
            secret = self._secrets[index]
            is_word = not data[start - 1 : start].isalnum() and not data[end : end + 1].isalnum()
            if is_word and secret.kind in kinds:
                replaced[start:end] = secret.placeholder
                secrets.append(secret)
        return Redaction(bytes(replaced), secrets)


class VersionRedactor:
    """Applies the current policy to versions. It also replaces the values of `known_secrets`.

    Those are values that were detected elsewhere: a version can lack the label that revealed one.
    """

    def __init__(
        self,
        store: Store,
        archive: Archive,
        known_secrets: Iterable[Secret],
        *,
        detect: bool = True,
    ) -> None:
        self.has_changed = False
        self._detect = detect
        self._store = store
        self._archive = archive
        self._known = _KnownSecrets(
            secret
            for secret in {secret.value: secret for secret in known_secrets}.values()
            if len(secret.value) == len(secret.placeholder)
            and (len(secret.value) >= _MIN_LITERAL_BYTES or secret.kind == "name")
        )

    async def redact_all(self) -> None:
        last_id = 0
        clauses = "id > ? ORDER BY id LIMIT ?"
        while batch := self._archive.database.select_versions(
            clauses, last_id, _VERSIONS_PER_QUERY
        ):
            await self.redact_versions(batch)
            last_id = batch[-1].id

    async def redact_versions(self, versions: Collection[Version]) -> None:
        for version in versions:
            database = self._archive.database
            if not (latest := database.list_versions(version.file_id, 1)):
                continue
            # Once a binary file is renamed to a note, its old versions count as text too.
            statement = "SELECT 1 FROM contents WHERE checksum = ? AND (? OR NOT is_binary)"
            if database.execute(statement, version.checksum, is_markdown(latest[0].path)):
                await self._redact_content(version, {version.path, latest[0].path})
            if self._detect and (latest[0].action == "delete" or latest[0].path != version.path):
                self._redact_path(version)
            await trio.lowlevel.checkpoint()

    async def _redact_content(self, version: Version, paths: set[str]) -> None:
        archive, workers = self._archive, self._store.workers
        if not (data := await archive.read_content(version)):
            return
        arguments = data, paths, self._known, self._detect
        if not (result := await workers.run_if_large(len(data), _redact_content, *arguments)):
            return
        content, ciphertexts = result

        def replace_content(database: HistoryDatabase) -> None:
            with database.transaction():
                # A forget may have changed the version meanwhile.
                if database.select_versions(
                    "id = ? AND checksum = ?", version.id, version.checksum
                ):
                    database.add_ciphertexts(ciphertexts)
                    database.replace_content(version, content, len(data))

        self.has_changed = True
        async with archive.lock:
            await archive.run_in_thread(replace_content)

    def _redact_path(self, version: Version) -> None:
        path, secrets = redact_path(self._store, version.path)
        if secrets:
            database, self.has_changed = self._archive.database, True
            with database.transaction():
                database.add_ciphertexts(_encrypt_secrets(self._store, secrets))
                database.execute("UPDATE versions SET path = ? WHERE id = ?", path, version.id)
                statement = "UPDATE files SET path = ? WHERE id = ? AND signature IS NULL"
                database.execute(statement, path, version.file_id)


def _redact_content(
    store: Store, data: bytes, paths: set[str], known: _KnownSecrets, detect: bool
) -> tuple[Content, Ciphertexts] | None:
    """Returns None if `data` has no value to replace under the policy of any of `paths`."""
    secrets = []
    for path in paths:
        if not store.is_exempt(path, data):
            data, detected = store.detect(data, path) if detect else (data, [])
            data, replaced = known.redact(data, store.get_kinds(path))
            secrets += detected + replaced
    if not secrets:
        return None
    return encode_content(data, is_binary=False), _encrypt_secrets(store, secrets)


def _encrypt_secrets(store: Store, secrets: Iterable[Secret]) -> Ciphertexts:
    values = {secret.name: secret.value for secret in secrets if secret.name}
    return {name: store.sealed.encrypt(value) for name, value in values.items()}


def add_typed_prefixes(secrets: Collection[Secret]) -> list[Secret]:
    """Adds the prefixes that autosaves can store during typing. They have no name and no seal."""
    return [
        *secrets,
        *(
            secret._replace(name="", value=secret.value[:end], placeholder=b"x" * end)
            for secret in secrets
            if secret.kind not in _KINDS_WITH_WORDS
            for end in range(_MIN_PREFIX_BYTES, min(len(secret.value), _MAX_PREFIX_BYTES))
        ),
    ]


def redact_path(store: Store, path: str) -> Redaction:
    """Redacts each component of `path` as the store does for a new name."""
    if not path:
        return Redaction(b"", [])
    parent, name = redact_path(store, get_parent(path)), store.redactor.redact_name(path)
    joined = join_path(os.fsdecode(parent.data), os.fsdecode(name.data))
    return Redaction(os.fsencode(joined), parent.secrets + name.secrets)


def restore_sealed_values(store: Store, database: HistoryDatabase, path: str, data: bytes) -> None:
    """Copies the sealed values of the placeholders in a version from the history to the vault."""
    text = os.fsencode(path) + b"\n" + (b"" if is_binary(data, path) else data)
    restored: dict[str, bytes] = {}
    for match in filter(None, map(placeholder.PATTERN.match, placeholder.find_placeholders(text))):
        ciphertexts = database.read_ciphertexts(placeholder.get_tag(match))
        names = SealedNameIndex(ciphertexts).find_by_placeholder(match)
        restored |= {name: ciphertexts[name] for name in names}
    store.sealed.import_ciphertexts(restored)


class SealedValueCopier:
    """Copies the vault's sealed values to the history, which outlives a deleted VAULT directory."""

    def __init__(self, store: Store, archive: Archive) -> None:
        self._store = store
        self._archive = archive
        self._copied_files: set[str] = set()  # the files are immutable
        self._state: object = None

    async def copy_new_files(self) -> None:
        sealed = self._store.sealed
        if self._state != (state := self._get_state()):
            self._copied_files, self._state = set(), state
        for file_name in await trio.to_thread.run_sync(sealed.list_files):
            if file_name not in self._copied_files:
                with suppress(OSError):
                    # After a forget, the rest of the file can have an erased value.
                    ciphertexts = sealed.read_file(file_name).items()
                    await self._archive.add_ciphertexts(
                        takewhile(lambda _: self._get_state() == state, ciphertexts)
                    )
                    self._copied_files.add(file_name)
        if self._get_state() != state:
            await self.copy_new_files()

    def _get_state(self) -> object:
        return self._archive.database, self._store.sealed, self._store.sealed.erasure_count
