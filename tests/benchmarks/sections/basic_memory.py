"""The first keyword index and keyword search through MCP, beside basic-memory."""

import time
from functools import partial

from tests.benchmarks.harness.corpus import write_notes
from tests.benchmarks.harness.peers import BasicMemory
from tests.benchmarks.harness.timing import (
    Samples,
    apply_statistic,
    compute_p95,
    measure_cpu_seconds,
    time_interleaved,
)
from tests.support.serving import start_stdio_client

SIZES = (300,)
_QUERIES = 60


def measure(workspace, size):
    samples, corpus = Samples(), workspace.corpus
    with workspace.create_scratch() as scratch:
        directory = scratch / "notes"
        write_notes(directory, workspace.load_notes(size))
        peer = BasicMemory(workspace, scratch / "home", vectors=False)
        peer.add(directory)  # makes its database, which is not timed
        samples.time("first keyword index", "basic-memory", peer.index, directory)
        for _ in range(3):
            with workspace.create_vault(size) as vault:
                samples.time("first keyword index", "vaultfs", vault.run_cli, "wait", "--keyword")
        rows = samples.compute_medians()
        with (
            workspace.open_vault(size) as vault,
            start_stdio_client(vault.root, "--project", "") as ours,
            peer.start_mcp() as theirs,
        ):
            servers = {
                "vaultfs": lambda text: ours.call("memory_recall", query=text, mode="keyword"),
                "basic-memory": partial(peer.search, theirs, directory=directory),
            }
            _wait_until_quiet(theirs.process.pid)
            assert peer.search(theirs, corpus.keywords[0], directory), "it has indexed nothing"
            time_interleaved(servers, corpus.keywords[:10])
            for kind, queries in (("two words", corpus.keywords), ("questions", corpus.questions)):
                times = time_interleaved(servers, queries[:_QUERIES])
                rows[f"MCP keyword search, {kind}, p95"] = apply_statistic(compute_p95, times)
    return rows


def _wait_until_quiet(pid):
    """Its server scans the notes after the handshake, which would slow its first answers."""
    before = 0
    while (used := measure_cpu_seconds([pid])) - before > 0.05:
        before = used
        time.sleep(2)
