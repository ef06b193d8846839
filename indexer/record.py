"""The index's record of a note, and the text that is indexed for it."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from string import punctuation

import numpy as np
from msgspec import Struct

from indexer.model import FileSignature, NoteInfo
from indexer.note.blobs import strip_blobs, strip_excalidraw
from indexer.note.frontmatter import CONTROL_KEYS, normalize_key
from indexer.note.parse import Note
from indexer.note.paths import get_stem

MAX_CHARACTERS = 8_000_000  # searchable characters per note

Patches = tuple[tuple[int, bytes], ...]  # offsets, and the bytes to write there

_MAX_SUFFIX_CHARS = 1000  # kept in memory for each note
_PATCH_BYTES, _MAX_PATCHES = 32, 1000
_MINHASH_CHARS = 4000
_PUNCTUATION_TO_SPACE = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_MINHASH_MULTIPLIERS = np.array(
    [zlib.crc32(b"%d" % seed) * 2654435761 % 2**32 | 1 for seed in range(32)], np.uint32
)[:, None]


class NoteRecord(Struct, array_like=True, gc=False):
    """What the keyword index stores for one note. Stored as an array, in field order."""

    info: NoteInfo
    signature: FileSignature
    digest: bytes  # of the masked bytes
    # If set, the text is the file from this offset followed by `text_suffix`, with no parsing.
    text_start: int | None
    chunks: bytes  # concatenated chunk ids
    minhash: bytes  # the fraction of equal bytes in two estimates the fraction of shared words
    is_unspaced: bool  # mostly in a script without spaces, such as Chinese
    length: int = 0  # in terms
    is_template: bool = False  # according to Obsidian's settings at indexing time
    chunk_starts: bytes = b""  # each chunk's offset in the text, as an array of uint32
    languages: tuple[str, ...] = ()  # other than English; set by the keyword index
    document_text: bytes | None = None  # compressed; None for a note, whose file is read instead
    properties: str = ""  # from `encode_properties`
    text_suffix: str = ""  # the lines of the properties
    mask_patches: Patches = ()  # turn the stored bytes into the masked bytes


def compute_digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:12]


def compute_patches(raw: bytes, masked: bytes) -> Patches:
    """Returns the aligned blocks of `masked` that differ from `raw`, or none if there are many.

    Exact spans would reveal which characters of a value equal those of its placeholder.
    """
    if raw == masked or len(raw) != len(masked):
        return ()
    differences = np.flatnonzero(np.frombuffer(raw, np.uint8) != np.frombuffer(masked, np.uint8))
    starts = np.unique(differences // _PATCH_BYTES) * _PATCH_BYTES
    if len(starts) > _MAX_PATCHES:
        return ()
    return tuple((start, masked[start : start + _PATCH_BYTES]) for start in starts.tolist())


def apply_patches(raw: bytes, patches: Patches) -> bytes:
    if not patches:
        return raw
    data = bytearray(raw)
    for start, block in patches:
        data[start : start + len(block)] = block
    return bytes(data)


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def compute_minhash(text: str) -> bytes:
    """Returns a 32-byte MinHash of the words of `text`.

    Chinese is split into clauses instead of words, which detects near-duplicates equally well.
    """
    prefix = text[:_MINHASH_CHARS].lower().replace("，", " ").replace("。", " ")
    words = encode_text(prefix).translate(_PUNCTUATION_TO_SPACE).split() or [b""]
    hashes = np.fromiter(map(zlib.crc32, words), np.uint32, len(words))
    return bytes(((hashes * _MINHASH_MULTIPLIERS).min(axis=1) >> 8).astype(np.uint8))


def join_names(info: NoteInfo) -> str:
    """Returns the note's title, file name, aliases and tags, one per line."""
    return "\n".join(dict.fromkeys((info.title, get_stem(info.path), *info.aliases, *info.tags)))


def get_indexed_text(note: Note) -> str:
    """Returns the note's body and its properties, without control properties or encoded data."""
    if note.info.boilerplate:
        return ""
    lines = (
        f"{name}: {', '.join(texts)}"
        for name, value in note.properties.items()
        if normalize_key(str(name)) not in CONTROL_KEYS and (texts := list(_iter_strings(value)))
    )
    body = strip_excalidraw(note.searchable, note.properties)
    return strip_blobs("\n".join((body, *lines)))[:MAX_CHARACTERS]


def locate_text(text: str, body: str, data: bytes) -> tuple[int | None, str]:
    """Returns a record's `text_start` and `text_suffix`, given the note's body and bytes."""
    encoded_body = encode_text(body)
    is_short_suffix = len(text) - len(body) <= _MAX_SUFFIX_CHARS
    if is_short_suffix and text.startswith(body) and data.endswith(encoded_body):
        return len(data) - len(encoded_body), text[len(body) :]
    return None, ""


def encode_properties(note: Note) -> str:
    """Returns JSON that maps lower-case property names to their values as texts, or to null.

    One string per note takes far less memory than the objects that it encodes.
    """
    properties = {
        str(name).lower(): None
        if value is None
        else [*map(strip_blobs, _iter_strings(value, with_flags=True))]
        for name, value in note.properties.items()
    }
    return json.dumps(properties, ensure_ascii=False, separators=(",", ":")) if properties else ""


def _iter_strings(value: object, *, with_flags: bool = False) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item, with_flags=with_flags)
    elif value not in (None, "") and (with_flags or not isinstance(value, bool)):
        yield str(value)
