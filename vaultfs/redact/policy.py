"""Which kinds are redacted at which paths, and which values are allowed."""

import unicodedata
from functools import cached_property

import msgspec
from msgspec import Struct

from vaultfs import __version__
from vaultfs.core.kinds import Kind
from vaultfs.core.settings import RedactionSettings
from vaultfs.redact.exemptions import is_markdown, is_tool_state
from vaultfs.redact.keyring import Keyring, compute_keyed_hash

CONTACT_KINDS: frozenset[Kind] = frozenset({"email", "phone"})


class Policy(Struct, frozen=True, dict=True):
    """Serializable data without a private key, so it can be sent to the index process."""

    settings: RedactionSettings
    hash_keys: tuple[bytes, ...]
    contacts: frozenset[str] = frozenset()
    allowed: frozenset[str] = frozenset()

    @classmethod
    def from_keyring(cls, settings: RedactionSettings, keyring: Keyring) -> Policy:
        hash_keys = tuple(key.hash_key for key in keyring.keys)
        # Trust changes nothing that is stored or indexed, so it must not change `policy_hash`.
        settings = msgspec.structs.replace(settings, trusted_programs={})
        return cls(settings, hash_keys, keyring.contacts, keyring.allowed)

    @cached_property
    def policy_hash(self) -> str:
        """A hash that changes whenever the same file could be masked differently."""
        encoded = msgspec.json.encode([__version__, self], order="deterministic")
        return self.hash_value(encoded)

    def get_kinds(self, path: str) -> frozenset[Kind]:
        """Returns the kinds to redact at `path`. The longest configured path decides."""
        if is_tool_state(path):
            return frozenset()
        by_directory = self._kinds_by_directory
        if len(by_directory) == 1:
            return by_directory[""]
        directory = normalize_path(path)
        if not is_markdown(path):  # only a note can have kinds of its own
            directory = directory.rpartition("/")[0]
        while directory not in by_directory:
            directory = directory.rpartition("/")[0]
        return by_directory[directory]

    def has_same_kinds_below(self, *directories: str) -> bool:
        """Whether the settings give every file below `directories` the same kinds."""
        prefixes = tuple(f"{normalize_path(directory)}/" for directory in directories)
        if any(f"{path}/".startswith(prefixes) for path in self._kinds_by_directory):
            return False
        return len({self.get_kinds(f"{directory}/file") for directory in directories}) == 1

    def hash_value(self, value: bytes) -> str:
        return compute_keyed_hash(self.hash_keys[0], value)

    def hash_contact(self, value: bytes) -> str:
        return self.hash_value(_normalize_contact(value))

    def is_allowed(self, value: bytes, kind: Kind) -> bool:
        if self._contains_digest(self.allowed, value):
            return True
        return kind in CONTACT_KINDS and self._contains_digest(
            self.contacts, _normalize_contact(value)
        )

    def _contains_digest(self, digests: frozenset[str], value: bytes) -> bool:
        return bool(digests) and any(
            compute_keyed_hash(key, value) in digests for key in self.hash_keys
        )

    @cached_property
    def _kinds_by_directory(self) -> dict[str, frozenset[Kind]]:
        settings = self.settings
        kinds = {"": settings.kinds, **settings.folders, **dict.fromkeys(settings.exempt, ())}
        return {normalize_path(directory): frozenset(names) for directory, names in kinds.items()}


def normalize_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold().removeprefix("./").strip("/")


def _normalize_contact(value: bytes) -> bytes:
    """Lowercases an e-mail address, and removes the separators from a phone number."""
    return value.lower() if b"@" in value else value.translate(None, b" ()-.")
