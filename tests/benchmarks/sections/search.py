"""Recall through MCP, beside SQLite FTS5 in the benchmark's own process."""

import re
import sqlite3
import time
from contextlib import closing
from functools import partial
from statistics import median

from tests.benchmarks.harness.timing import compute_p95, time_interleaved
from tests.support.mounting import mount_vault
from tests.support.serving import start_stdio_client

SIZES = (300, 10_000)
_RECALLS = {
    "keyword recall": {"mode": "keyword"},
    "hybrid recall": {},
    "hybrid recall in one project": {"proj": "project-3"},
    "hybrid recall in one directory": {"folder": "topic-1"},
}
_WARM_UP = 10
_SAVES = 60


def measure(workspace, size):
    corpus = workspace.corpus
    with (
        closing(build_fts5(workspace.load_notes(size))) as fts5,
        workspace.open_vault(size) as vault,
        mount_vault(vault) as mount,
        start_stdio_client(vault.root, "--project", "") as client,
    ):
        actions = {name: partial(call_recall, client, **how) for name, how in _RECALLS.items()}
        actions["SQLite FTS5"] = partial(search_fts5, fts5)
        time_interleaved(actions, corpus.keywords[:_WARM_UP])
        times = time_interleaved(actions, corpus.questions)
        if corpus.chinese_questions:
            chinese = {"hybrid recall, Chinese": actions["hybrid recall"]}
            times |= time_interleaved(chinese, corpus.chinese_questions)
        times["from `close` to a recall that finds it"] = [
            _save_and_find(client, mount / "saved.md", corpus.make_passage(number, 700), number)
            for number in range(_SAVES)
        ]
    return {
        name: {"median": median(values), "p95": compute_p95(values)}
        for name, values in times.items()
    }


def call_recall(client, question, **options):
    assert not client.call("memory_recall", query=question, **options)["degraded"]


def build_fts5(notes):
    base = sqlite3.connect(":memory:")
    base.execute("create virtual table notes using fts5(path, text, tokenize=porter)")
    base.executemany("insert into notes values (?, ?)", notes.items())
    base.execute("insert into notes(notes) values ('optimize')")
    return base


def search_fts5(base, question):
    any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
    sql = "select path, snippet(notes, 1, '', '', '…', 32) from notes(?) order by rank limit 10"
    return base.execute(sql, [any_word]).fetchall()


def _save_and_find(client, file, text, number):
    """The clock starts before `close`, which is where the save is redacted and stored."""
    word = f"zzyzx{number}q"
    with open(file, "wb", buffering=0) as output:
        output.write(f"{text}\n\n{word}\n".encode())
        start_time = time.perf_counter()
    result = client.call("memory_recall", query=word, mode="keyword")
    elapsed = time.perf_counter() - start_time
    assert result["results"][0]["path"] == file.name, result
    return elapsed
