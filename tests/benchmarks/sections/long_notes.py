"""Recall through MCP on the long pages of aws-docs, beside SQLite FTS5."""

from contextlib import closing
from functools import partial
from itertools import islice
from statistics import median

from tests.benchmarks.harness.timing import compute_p95, time_interleaved
from tests.benchmarks.retrieval import load
from tests.benchmarks.sections.search import build_fts5, call_recall, search_fts5
from tests.support.serving import start_stdio_client

NEEDS_PUBLIC_DATA = True
SIZES = (2749,)  # the whole set


def prepare(workspace):
    with _open_vault(workspace, load("aws-docs")[0]):
        pass


def measure(workspace, size):
    pages, groups = load("aws-docs")
    notes = dict(islice(pages.items(), size))
    questions = [question["query"] for group in groups.values() for question in group]
    with (
        closing(build_fts5(notes)) as fts5,
        _open_vault(workspace, notes) as vault,
        start_stdio_client(vault.root, "--project", "") as client,
    ):
        actions = {
            "keyword recall": partial(call_recall, client, mode="keyword"),
            "hybrid recall": partial(call_recall, client),
            "SQLite FTS5": partial(search_fts5, fts5),
        }
        time_interleaved(actions, workspace.corpus.keywords[:10])
        times = time_interleaved(actions, questions)
    return {
        name: {"median": median(values), "p95": compute_p95(values)}
        for name, values in times.items()
    }


def _open_vault(workspace, notes):
    base = workspace.cache / f"aws-docs-{len(notes)}"
    return workspace.open_cached_vault(base, notes, max_real_vector_notes=0)
