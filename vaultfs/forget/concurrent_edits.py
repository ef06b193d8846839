"""Removes a forgotten text from an edit that another machine made before the forget reached it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from vaultfs.core.services import ScrubFunction
from vaultfs.forget.matching import find_matching_segments
from vaultfs.forget.scrub import Scrubber, ScrubError
from vaultfs.forget.tombstones import PhraseFinder, Tombstone, TombstoneHasher
from vaultfs.store.store import Store


class _HashedTextMatcher:
    """Implements `matching.Matcher` with the phrases of tombstones."""

    def __init__(self, tombstones: list[Tombstone], hash_keys: Iterable[bytes]) -> None:
        self._finders = []
        for hasher in map(TombstoneHasher, hash_keys):
            rules = (rule for t in tombstones if t.key_id == hasher.key_id for rule in t.rules)
            if phrases := {phrase for rule in rules for phrase in rule.phrases}:
                self._finders.append(PhraseFinder(hasher, phrases))

    def find_spans(self, folded: bytes) -> Iterator[tuple[int, int]]:
        for finder in self._finders:
            yield from ((start, start + phrase.length) for start, phrase in finder.find(folded))

    def matches(self, text: str) -> bool:
        return bool(find_matching_segments([text], self.find_spans))


def create_scrub_function(store: Store, encoded_tombstones: Iterable[bytes]) -> ScrubFunction:
    """Returns a function that removes the passages with a text that those tombstones forget."""
    tombstones = []
    for encoded in encoded_tombstones:
        with suppress(ValueError):  # `status` reports it once it is in the vault
            tombstones.append(msgspec.json.decode(encoded, type=Tombstone))
    matcher = _HashedTextMatcher(tombstones, store.redactor.policy.hash_keys)

    def scrub_content(path: str, data: bytes) -> bytes:
        with suppress(ScrubError):
            return Scrubber(matcher).scrub(path, data)
        return data

    return scrub_content
