"""Retrieval scores of vaultfs and the peers, each through its MCP server."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean

from tests.benchmarks.harness.corpus import write_notes
from tests.benchmarks.harness.peers import BASIC_MEMORY, QMD, BasicMemory, Qmd
from tests.benchmarks.harness.workspace import cache_json
from tests.benchmarks.retrieval import compute_metrics, load
from tests.support.serving import start_stdio_client

NEEDS_PUBLIC_DATA = True
# basic-memory is too slow for all of CMRC's questions.
STRIDES = {"locomo": 1, "cmrc2018": 3}
_MODES = ("keyword", "vector", "hybrid")


def prepare(workspace):
    for name, notes, questions in _iter_sets():
        _load_peer_scores(workspace, name, notes, questions)
        with workspace.open_cached_vault(workspace.cache / name, notes):
            pass


def measure(workspace):
    rows = {}
    for name, notes, questions in _iter_sets():
        scores = _load_peer_scores(workspace, name, notes, questions)
        scores |= _score_vaultfs(workspace, workspace.cache / name, notes, questions)
        rows |= {f"{name}: {system}": cells for system, cells in scores.items()}
    return rows


def _iter_sets():
    for name, stride in STRIDES.items():
        notes, groups = load(name)
        yield name, notes, [question for group in groups.values() for question in group][::stride]


def _load_peer_scores(workspace, name, notes, questions):
    """A pinned peer gives the same answers each time, so its scores are cached."""
    scorers = {f"qmd-{QMD}": _score_qmd, f"basic-memory-{BASIC_MEMORY}": _score_basic_memory}
    scores = {}
    for peer, score in scorers.items():
        file = workspace.cache / "scores" / f"{name}-{STRIDES[name]}-{peer}.json"
        scores |= cache_json(file, partial(score, workspace, notes, questions))
    return scores


def _score_vaultfs(workspace, base, notes, questions):
    """Nothing is timed here, so the modes run concurrently."""
    with workspace.open_cached_vault(base, notes) as vault, ThreadPoolExecutor() as executor:
        futures = {mode: executor.submit(_score_mode, vault, mode, questions) for mode in _MODES}
        return {f"vaultfs, {mode}": future.result() for mode, future in futures.items()}


def _score_mode(vault, mode, questions):
    with start_stdio_client(vault.root) as client:

        def search(question):
            directory = {"folder": question["folder"]} if "folder" in question else {}
            found = client.call("memory_recall", query=question["query"], mode=mode, **directory)
            assert not found["degraded"], found["degraded"]
            return [result["path"] for result in found["results"]]

        return _compute_scores(search, questions)


def _score_qmd(workspace, notes, questions):
    with workspace.create_scratch() as scratch:
        qmd = Qmd(workspace, scratch / "home")
        for directory in _write_collections(scratch, notes):
            qmd.index(directory)
        with qmd.start_mcp() as client:
            return {
                "qmd, keyword": _compute_scores(
                    partial(_search_peer, qmd, client, scratch), questions
                )
            }


def _score_basic_memory(workspace, notes, questions):
    with workspace.create_scratch() as scratch:
        peer = BasicMemory(workspace, scratch / "home", vectors=True)
        for directory in _write_collections(scratch, notes):
            peer.add(directory)
            peer.index(directory)
        with peer.start_mcp() as client:
            ask = partial(_search_peer, peer, client, scratch)
            return {
                f"basic-memory, {mode}": _compute_scores(partial(ask, mode=mode), questions)
                for mode in ("text", "vector", "hybrid")
            }


def _write_collections(scratch, notes):
    """Each is a collection or a project, which is how the peers search one folder."""
    write_notes(scratch, notes)
    return sorted({scratch / path.partition("/")[0] for path in notes})


def _search_peer(peer, client, scratch, question, **options):
    directory = question["relevant"][0].partition("/")[0]
    # The peers read a quotation mark as syntax, and refuse an odd one.
    query = question["query"].replace('"', "")
    return [
        f"{directory}/{path}" for path in peer.search(client, query, scratch / directory, **options)
    ]


def _compute_scores(search, questions):
    answers = list(map(search, questions))
    rows = map(
        compute_metrics, answers, (question["relevant"] for question in questions), strict=False
    )
    means = [(mean(column), "") for column in zip(*rows, strict=True)]
    unanswered = 100 * mean(not answer for answer in answers)
    scores = dict(zip(("nDCG@10", "Hit@1", "Recall@5"), means, strict=True))
    return scores | {"No result": (unanswered, "%")}
