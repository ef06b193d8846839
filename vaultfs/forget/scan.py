"""Reads every file of the vault once, to collect what the link graph does not record."""

import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from msgspec import Struct

from indexer.model import NoteInfo
from indexer.note.frontmatter import normalize_key
from indexer.note.parse import parse_note
from indexer.note.paths import get_stem, is_note, strip_conflict_suffix
from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.forget.attributes import Attribute, scan_attributes
from vaultfs.forget.matching import TextMatcher
from vaultfs.forget.scrub import Scrubber, ScrubError, is_empty_after_scrub
from vaultfs.redact.exemptions import is_binary, is_markdown, is_tool_state
from vaultfs.redact.placeholder import find_placeholders
from vaultfs.store.directory import VaultDirectory
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MAX_TEXT_BYTES, MaskingReader, read_file_sample

# Shorter text occurs in binary data by accident.
MIN_BINARY_MATCH_BYTES = 6
NO_CONTENT_REASON = "no other content would remain"
_CHUNK_BYTES = 4 << 20
_CHUNK_OVERLAP_BYTES = 1 << 18
# Editing another tool's version history would corrupt it.
_SKIPPED_DIRECTORIES = (".git", ".stversions", ".hg", ".jj", ".svn", PRIVATE_DIRECTORY)
# The trash of Obsidian and vaultfs, of freedesktop.org desktops, and of macOS.
_TRASH_DIRECTORY = re.compile(r"(?:^|/)\.trash(?:es|-\d+)?/", re.IGNORECASE)
# Obsidian's lists of open and bookmarked notes.
_OBSIDIAN_NOTE_LIST = re.compile(r"(?:^|/)\.obsidian[^/]*/(?:workspace[\w-]*|bookmarks)\.json$")
_EDITOR_BACKUP = re.compile(
    r"(?:[.~]syncthing[.~]|[.#~]*)(.+\.md)"
    r"(?:~|#|\.(?:sw[a-p]|un~|bak|orig|old|save|kate-swp|~\d+~|te?mp\b[\w.-]*)|___jb_\w+)",
    re.IGNORECASE,
)


class VaultScan(Struct):
    """The paths in the vault, classified. `list_vault` fills only the first three fields."""

    files: list[str] = []
    directories: list[str] = []
    symlinks: dict[str, str] = {}  # by path: "name -> target"
    hidden_notes: dict[str, NoteInfo] = {}  # not in the graph, for example in `.trash`
    session_ids: dict[str, str] = {}  # by the path of the conversation's note
    matching_files: set[str] = set()
    matching_documents: set[str] = set()  # the `matching_files` whose extracted text matches
    erase_reasons: dict[str, str] = {}  # for the matching files that must be erased whole
    incidental_files: set[str] = set()  # contain the text inside a longer word
    placeholders: dict[str, frozenset[bytes]] = {}  # by path
    generated_pages: set[str] = set()
    unindexed_files: set[str] = set()  # text that may link to notes but is not in the graph
    notes_with_web_sources: set[str] = set()  # have a URL in `sources`
    unreadable_files: set[str] = set()
    attributes: list[Attribute] = []

    def list_entries(self) -> list[str]:
        """Returns the paths that can have extended attributes, the root included."""
        return ["", *self.directories, *self.files]


@worker_task(retry=True)
def scan_vault(
    reader: MaskingReader, matcher: TextMatcher | None = None, *, raw: bool = False
) -> VaultScan:
    """Classifies every file, and searches it with `matcher`. See `matches_file` for `raw`."""
    scan = list_vault(reader.directory)
    for path in scan.files:
        try:
            data = read_text(reader.directory, path)
            if data is not None and not is_protected(path):
                _classify_file(reader, scan, path, data)
            if matcher:
                _search_file(reader, scan, path, data, matcher, raw=raw)
        except FileNotFoundError:
            continue
        except OSError:
            scan.unreadable_files.add(path)
    scan.attributes = scan_attributes(reader, scan.list_entries(), matcher, raw=raw)
    return scan


def list_vault(root: VaultDirectory) -> VaultScan:
    scan = VaultScan()
    for path, status in root.walk(enter=is_scanned_directory):
        if stat.S_ISREG(status.st_mode):
            scan.files.append(path)
        elif stat.S_ISDIR(status.st_mode):
            scan.directories.append(path)
        elif stat.S_ISLNK(status.st_mode):
            with suppress(OSError):
                scan.symlinks[path] = f"{posixpath.basename(path)} -> {root.readlink(path)}"
    scan.files.sort()
    return scan


def read_text(root: VaultDirectory, path: str) -> bytes | None:
    """Returns the unmasked content, or None if it is binary or exceeds `MAX_TEXT_BYTES`."""
    with open(root.open(path), "rb") as file:
        is_too_large = os.fstat(file.fileno()).st_size > MAX_TEXT_BYTES
        if is_too_large or is_binary(read_file_sample(file.fileno()), path):
            return None
        return file.read()


def matches_file(
    reader: MaskingReader, path: str, data: bytes | None, matcher: TextMatcher, *, raw: bool
) -> bool:
    """Whether the file matches, where `data` is the result of `read_text`.

    Without `raw`, matches in masked values and in protected files do not count.
    """
    if not raw and is_protected(path):
        return False
    if data is None:
        return _matches_binary_file(reader.directory, path, matcher.get_literals())
    return matcher.matches_bytes(data) and (raw or matcher.matches_bytes(reader.mask(path, data)))


def find_incidental_words(path: str, data: bytes | None, matcher: TextMatcher) -> Iterator[str]:
    """Yields the words of `data` and `path` that contain an incidental match."""
    return chain.from_iterable(map(matcher.find_incidental_words, (data or b"", os.fsencode(path))))


def mask_content(reader: MaskingReader, path: str, data: bytes | None) -> bytes:
    """Returns the part of `data` that a preview may show."""
    return b"" if data is None or is_protected(path) else reader.mask(path, data)


def is_scanned_directory(path: str) -> bool:
    return posixpath.basename(path) not in _SKIPPED_DIRECTORIES


def is_protected(path: str) -> bool:
    """Whether `path` is another program's state, which an edit could corrupt."""
    return is_tool_state(path) and not _OBSIDIAN_NOTE_LIST.search(path)


def is_in_trash(path: str) -> bool:
    return _TRASH_DIRECTORY.search(path) is not None


def is_editor_backup(path: str) -> bool:
    """Whether `path` is an editor's swap, backup or temporary file for a note."""
    return _EDITOR_BACKUP.fullmatch(posixpath.basename(path)) is not None


def get_original_path(path: str) -> str:
    """Returns the file that `path` is a conflict copy or editor backup of, or `path` itself."""
    directory, slash, name = path.rpartition("/")
    backup = _EDITOR_BACKUP.fullmatch(name)
    return strip_conflict_suffix(directory + slash + backup[1] if backup else path)


def _classify_file(reader: MaskingReader, scan: VaultScan, path: str, data: bytes) -> None:
    if placeholders := find_placeholders(data):
        scan.placeholders[path] = placeholders
    if not is_note(path):
        scan.unindexed_files.add(path)
    if not is_markdown(path):
        return
    if b"<!-- vaultfs:begin" in data:
        scan.generated_pages.add(path)
    if not is_note(path):
        modified = reader.directory.stat(path).st_mtime
        scan.hidden_notes[path] = parse_note(path, reader.mask(path, data), modified).info
    # Parsing every note would take longer than the rest of the scan.
    frontmatter = data[: max(0, data.find(b"\n---", 3))].lower()
    is_in_sessions = path.startswith("sessions/")
    if is_in_sessions or b"session" in frontmatter or b"://" in frontmatter:
        note = parse_note(path, data[: len(frontmatter) + 4] if frontmatter else b"")
        properties = {normalize_key(name): value for name, value in note.properties.items()}
        if is_in_sessions or note.info.type == "session":
            scan.session_ids[path] = str(
                properties.get("session") or get_stem(get_original_path(path))
            )
        if "://" in str(properties.get("sources")):
            scan.notes_with_web_sources.add(path)


def _search_file(
    reader: MaskingReader,
    scan: VaultScan,
    path: str,
    data: bytes | None,
    matcher: TextMatcher,
    *,
    raw: bool,
) -> None:
    if any(find_incidental_words(path, data, matcher)) and (
        raw or any(find_incidental_words(path, mask_content(reader, path, data), matcher))
    ):
        scan.incidental_files.add(path)
    if not is_protected(path) and matches_file_name(posixpath.basename(path), matcher):
        scan.erase_reasons[path] = "its name contains the text"
    elif not matches_file(reader, path, data, matcher, raw=raw):
        return
    elif data and not is_protected(path) and (reason := get_erase_reason(path, data, matcher)):
        scan.erase_reasons[path] = reason
    scan.matching_files.add(path)


def matches_file_name(name: str, matcher: TextMatcher) -> bool:
    """A match may extend into the extension, but does not count if it lies only there."""
    base, extension = posixpath.splitext(name)
    return matcher.matches(base) or (matcher.matches(name) and not matcher.matches(extension))


def has_matching_title(path: str, data: bytes, matcher: TextMatcher) -> bool:
    return is_markdown(path) and matcher.matches(parse_note(path, data).info.title)


def get_erase_reason(path: str, data: bytes, matcher: TextMatcher) -> str | None:
    """Returns why a matching file is erased whole, or None if it only loses passages."""
    if has_matching_title(path, data, matcher):
        return "its title contains the text"
    try:
        scrubbed = Scrubber(matcher).scrub(path, data)
    except ScrubError:
        return "an editor's backup that contains the text" if is_editor_backup(path) else None
    return NO_CONTENT_REASON if is_empty_after_scrub(path, data, scrubbed) else None


def encode_binary_patterns(literals: Iterable[bytes]) -> list[bytes]:
    """Returns the byte strings to search for in lowercased binary data."""
    return [
        literal.decode(errors="replace").encode(encoding).lower()
        for literal in literals
        if len(literal) >= MIN_BINARY_MATCH_BYTES
        for encoding in ("utf-8", "utf-16-le")
    ]


def _matches_binary_file(root: VaultDirectory, path: str, literals: Iterable[bytes]) -> bool:
    patterns = encode_binary_patterns(literals)
    with open(root.open(path), "rb") as file:
        window = b""
        while patterns and (chunk := file.read(_CHUNK_BYTES)):
            window = window[-_CHUNK_OVERLAP_BYTES:] + chunk.lower()
            if any(pattern in window for pattern in patterns):
                return True
    return False
