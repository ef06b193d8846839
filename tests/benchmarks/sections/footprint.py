"""Starting, indexing, memory and idle CPU."""

import time
from statistics import median

from tests.benchmarks.harness.files import GREP, scan
from tests.benchmarks.harness.timing import (
    list_process_tree,
    measure_cpu_seconds,
    measure_rss_megabytes,
    time_call,
)
from tests.support.mounting import mount_vault
from tests.support.serving import start_stdio_client

SIZES = (300, 10_000)
_IDLE_SECONDS = 15
ANCHOR_DELAY_SECONDS = 11  # until the audit log's anchor is written


def measure(workspace, size):
    with workspace.create_vault(size) as vault:
        rows = {"first keyword index": time_call(vault.run_cli, "wait", "--keyword", timeout=None)}
    with workspace.open_vault(size) as vault:
        rows |= _time_restarts(vault, workspace.corpus.keywords[0], 3 if size <= 10_000 else 1)
        with mount_vault(vault) as mount, start_stdio_client(vault.root, "--project", "") as client:
            scan(GREP, mount)
            for question in workspace.corpus.questions[:50]:
                client.call("memory_recall", query=question)
            daemon, *children = list_process_tree(vault.get_daemon_pid())
            parts = {
                "the daemon": [daemon],
                "the index and replay processes": children,
                "an MCP server": [client.process.pid],
                "all processes": [daemon, *children, client.process.pid],
            }
            for name, pids in parts.items():
                rows[f"memory of {name}"] = measure_rss_megabytes(pids), "MB"
            if size >= 10_000:
                rows["idle CPU"] = _measure_idle_percent(parts["all processes"]), "%"
        files = (vault.home.state / "index").rglob("*")
        rows["indexes on disk"] = sum(file.stat().st_size for file in files) / 1e6, "MB"
    return {name: {"vaultfs": value} for name, value in rows.items()}


def _time_restarts(vault, query, rounds):
    answers, complete = [], []
    for _ in range(rounds):
        vault.stop()
        start_time = time.perf_counter()
        while not vault.run_json("recall", query)["results"]:
            assert time.perf_counter() - start_time < 600, "recall finds nothing"
        answers.append(time.perf_counter() - start_time)
        vault.wait_until_idle()
        complete.append(time.perf_counter() - start_time)
    return {
        "restart, until recall answers": median(answers),
        "restart, until vectors answer too": median(complete),
    }


def _measure_idle_percent(pids):
    time.sleep(ANCHOR_DELAY_SECONDS)
    before = measure_cpu_seconds(pids)
    time.sleep(_IDLE_SECONDS)
    return 100 * (measure_cpu_seconds(pids) - before) / _IDLE_SECONDS
