"""Finds the PDFs and Office files that contain a text, which their bytes do not reveal."""

import trio

from indexer.graph import NoteGraph
from indexer.note.paths import needs_extraction
from vaultfs.core.errors import Unavailable
from vaultfs.forget.matching import TextMatcher
from vaultfs.forget.scan import VaultScan
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault


async def search_documents(vault: Vault, scan: VaultScan, matcher: TextMatcher) -> None:
    """Adds the matching files to `scan`. They are kept: each may be the owner's only copy."""
    for path in await vault.index.query_graph(_list_extracted_files):
        if (text := await vault.index.read_document(path)) is None:
            raise Unavailable(
                f"the text of {path} is being extracted: run `vaultfs wait` and retry"
            )
        if await trio.to_thread.run_sync(matcher.matches, text):
            scan.matching_files.add(path)
            scan.matching_documents.add(path)


@graph_query
def _list_extracted_files(graph: NoteGraph) -> list[str]:
    return sorted(filter(needs_extraction, graph.notes))
