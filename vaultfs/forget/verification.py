"""Searches the vault, the state directory and the indexes for what a forget should have erased."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from indexer.note.paths import is_hidden
from vaultfs.core.errors import VaultError
from vaultfs.core.project import find_project_root
from vaultfs.forget.attributes import scan_attributes
from vaultfs.forget.matching import SampleFinder, TextMatcher
from vaultfs.forget.old_versions import iter_history_traces
from vaultfs.forget.plan import Plan, VerificationTargets
from vaultfs.forget.scan import MIN_BINARY_MATCH_BYTES, list_vault, matches_file, read_text
from vaultfs.history.archive import DATABASE_FILE, HISTORY_DIRECTORY
from vaultfs.protocol.operations.forget import KeptFile, Outcome
from vaultfs.store.directory import TEMP_DIRECTORY
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MaskingReader
from vaultfs.store.sealed import SEALED_DIRECTORY
from vaultfs.store.vault import Vault


class _FileSearchResult(Struct):
    searched_count: int = 0
    erased_sealed_count: int = 0
    traces: list[str] = []
    kept_files: list[KeptFile] = []


async def verify_erasure(vault: Vault, plan: Plan) -> Outcome:
    targets, directories = plan.verification, [vault.home.state, vault.home.config_file.parent]
    result = await vault.index.run_in_worker(
        _search_files, plan, directories, vault.home.state / HISTORY_DIRECTORY / DATABASE_FILE
    )
    literals = targets.matcher.get_literals() if targets.matcher else ()
    texts = [*targets.sample_lines, *(literal.decode(errors="replace") for literal in literals)]
    index_names = await vault.index.find_deleted_data(texts, [edit.path for edit in plan.edits])
    applied = [edit for edit in plan.edits if edit.path not in plan.failures]
    erased_count = sum(edit.data is None for edit in applied)
    return Outcome(
        erased=erased_count,
        rewritten=len(applied) - erased_count,
        sealed=result.erased_sealed_count,
        versions=plan.history.count_versions(),
        searched=result.searched_count,
        traces=[*result.traces, *(f"the index ({name})" for name in index_names)],
        left=result.kept_files,
        unreachable=list(iter_unreachable_locations(vault)),
        warnings=get_search_warnings(vault, targets),
    )


def get_search_warnings(vault: Vault, targets: VerificationTargets) -> list[str]:
    """Returns a warning if the text could not be searched for inside redacted values."""
    if targets.matcher is None or (targets.raw and not vault.keyring.is_locked):
        return []
    remedy = "unlock the key and repeat this" if targets.raw else "run `vaultfs forget --text`"
    return [
        "Sealed values were not searched for parts: a redacted value is erased only if the text "
        f"is the whole value. To search inside them, {remedy} as the vault's owner."
    ]


def iter_unreachable_locations(vault: Vault) -> Iterator[str]:
    """Yields a description of each location that may keep a copy which vaultfs cannot erase."""
    root = vault.home.root
    if (repository := find_project_root(root) / ".git").exists():
        yield (
            "git history, which keeps every committed version of these notes, and sealed values "
            f"that the key still opens: {repository}, its remote and their clones"
        )
    else:
        yield "git history, with its sealed values, if a copy of the vault was ever committed"
    if (versions := root / ".stversions").exists():
        yield f"Syncthing's old versions: {versions}"
    else:
        yield "Syncthing's old versions, if another machine keeps a .stversions directory"
    yield "Obsidian's File recovery snapshots, and any editor that has a note open"
    yield "the agents' own transcripts, as in ~/.claude, ~/.codex and ~/.gemini"
    yield "backups and exports, with their sealed values"
    yield "the compressed content of attachments that are not searched, and freed disk blocks"
    if vault.config.search.chroma_url:
        yield "the Chroma server's files, which keep deleted vectors until it is rebuilt"
    if vault.keyring.is_locked:
        yield "sealed values that cannot be matched without the passphrase"


@worker_task(retry=True)
def _search_files(
    reader: MaskingReader, plan: Plan, directories: Collection[Path], history_path: Path
) -> _FileSearchResult:
    """Searches the vault, then `directories`. What a kept note contains is no trace in those."""
    targets, result, stat = plan.verification, _FileSearchResult(), reader.directory.stat_or_none
    result.erased_sealed_count = sum(not stat(f"{SEALED_DIRECTORY}/{n}") for n in plan.sealed_names)
    erased_paths = [edit.path for edit in plan.edits if edit.data is None and not stat(edit.path)]
    finder = SampleFinder([*targets.sample_lines, *erased_paths])
    kept_samples, is_text_kept = _search_vault(reader, targets, finder, result)
    literals = targets.matcher.get_literals() if targets.matcher and not is_text_kept else ()
    matcher = TextMatcher(frozenset(v for v in literals if len(v) >= MIN_BINARY_MATCH_BYTES))
    for path in (path for directory in directories for path in _iter_state_files(directory)):
        with suppress(FileNotFoundError):
            data = path.read_bytes()
            result.searched_count += 1
            has_match = matcher.variants and matcher.matches(data.decode(errors="replace"))
            if has_match or finder.find(data) - kept_samples:
                result.traces.append(str(path))
    try:
        if history_path.exists():
            versions = iter_history_traces(history_path, plan, kept_samples)
            result.traces += (f"the history of {version.path}" for version in versions)
    except VaultError as error:
        result.traces.append(f"the history, which could not be searched: {error}")
    result.traces = list(dict.fromkeys((*plan.failures, *result.traces)))
    return result


def _search_vault(
    reader: MaskingReader,
    targets: VerificationTargets,
    finder: SampleFinder,
    result: _FileSearchResult,
) -> tuple[set[str], bool]:
    """Returns the samples that kept files contain, and whether a limited scope left the text."""
    scan, matcher = list_vault(reader.directory), targets.matcher
    kept_samples: set[str] = set()
    is_text_kept = False
    temporary_paths = [path for path, _ in reader.directory.iter_files(TEMP_DIRECTORY)]
    for path in (*scan.files, *temporary_paths):
        try:
            data = read_text(reader.directory, path)
            has_match = bool(matcher and matches_file(reader, path, data, matcher, raw=targets.raw))
        except FileNotFoundError:
            continue
        except OSError as error:
            result.kept_files.append(KeptFile(path, f"could not be searched: {error.strerror}"))
            continue
        result.searched_count += 1
        if has_match and (targets.scope is None or path in targets.scope):
            result.traces.append(path)
        elif samples := finder.find(data or b""):
            kept_samples |= samples
            result.kept_files.append(
                KeptFile(path, "repeats a line or the path of a forgotten note")
            )
        is_text_kept |= has_match and targets.scope is not None
    result.traces += filter(reader.directory.stat_or_none, targets.documents)
    if matcher:
        paths = scan.list_entries() if targets.scope is None else sorted(targets.scope)
        attributes = scan_attributes(reader, paths, matcher, raw=targets.raw)
        result.traces += (f"an attribute of {a.path or '.'}" for a in attributes if a.is_match)
    if matcher and targets.scope is None:
        directories = (d for d in scan.directories if matcher.matches(posixpath.basename(d)))
        result.traces += (f"{directory}/" for directory in directories if not is_hidden(directory))
        result.traces += (path for path, text in scan.symlinks.items() if matcher.matches(text))
    return kept_samples, is_text_kept


def _iter_state_files(directory: Path) -> Iterator[Path]:
    """Skips the indexes and the history, which are compressed and have their own searches."""
    for path in directory.iterdir() if directory.is_dir() else ():
        if path.is_file():
            yield path
        elif path.name not in ("index", HISTORY_DIRECTORY) and not path.is_symlink():
            yield from (child for child in path.rglob("*") if child.is_file())
