"""Finds and removes the `user.*` extended attributes that contain the forgotten text."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from vaultfs.forget.matching import TextMatcher
from vaultfs.redact.placeholder import find_placeholders
from vaultfs.store.extended_attributes import ExtendedAttributes, redact_value
from vaultfs.store.file_metadata import list_user_attributes, locate_entry
from vaultfs.store.reader import MaskingReader
from vaultfs.store.store import Store

log = logging.getLogger(__name__)


class Attribute(Struct, frozen=True, order=True):
    path: str
    name: str
    is_match: bool
    placeholders: frozenset[bytes]


def scan_attributes(
    reader: MaskingReader, paths: Iterable[str], matcher: TextMatcher | None, *, raw: bool
) -> list[Attribute]:
    """Returns the attributes of `paths`. Without `raw`, a match in a masked value is ignored."""

    def matches(path: str, name: str, value: bytes) -> bool:
        if not (matcher and matcher.matches_bytes(os.fsencode(name) + b"\n" + value)):
            return False
        if raw or matcher.matches(reader.redactor.mask_text(name)):
            return True
        return matcher.matches_bytes(redact_value(reader.detect, path, name, value))

    attributes = []
    for path in paths:
        with suppress(OSError), locate_entry(reader.directory, path) as location:
            for name in list_user_attributes(location):
                value = os.getxattr(location, name, follow_symlinks=False)
                is_match = matches(path, name, value)
                attributes.append(Attribute(path, name, is_match, find_placeholders(value)))
    return attributes


def remove_attributes(store: Store, attributes: Iterable[Attribute]) -> None:
    """Idempotent and durable. Verification reports a matching attribute that remains."""
    for attribute in attributes:
        try:
            ExtendedAttributes(store).write_attribute(attribute.path, attribute.name, None)
            store.sync(attribute.path)
        except OSError as error:  # the path must not be logged
            log.info("removing an extended attribute failed: %s", error.strerror)
