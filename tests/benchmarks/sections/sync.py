"""A round of sync beside the same work by hand, and its cost to the mount and an idle daemon."""

import itertools
import time
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks.harness.corpus import write_notes
from tests.benchmarks.harness.timing import (
    compute_p95,
    list_process_tree,
    measure_cpu_seconds,
    run,
    time_interleaved,
)
from tests.benchmarks.sections.footprint import ANCHOR_DELAY_SECONDS
from tests.benchmarks.sections.load import measure_latency
from tests.support.git_server import GitServer
from tests.support.mounting import mount_vault
from vaultfs.protocol.operations.sync import RunSync, StartSync

SIZES = (10_000,)
_ROUNDS = 9
_IDLE_SECONDS = 30  # one fetch at the default interval
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")


def measure(workspace, size):
    with (
        workspace.copy_vault(size) as vault,
        workspace.create_scratch() as scratch,
        GitServer(scratch / "server") as server,
        mount_vault(vault) as mount,
    ):
        vault.call(StartSync(server.url))
        idle_percent = _measure_idle_percent(vault)
        vault.configure("[sync]\nquiet = 86400\ninterval = 86400\n")
        rows = _time_rounds(vault, workspace.corpus.make_path(size - 1), server, scratch)
        probe = partial(_measure_mount_latency, mount, workspace.corpus)
        rows |= probe("at rest", partial(time.sleep, 3))
        rows |= probe("during ten rounds", lambda: [vault.call(RunSync()) for _ in range(10)])
        # Last, because the daemon then embeds these notes for longer than the section takes.
        _push_changes(workspace.corpus, size, server, scratch / "clone")
        rows |= probe("while a tenth of the notes arrive", partial(vault.call, RunSync()))
    return rows | {"idle CPU, git included": {"median": (idle_percent, "%")}}


def _push_changes(corpus, size, server, clone):
    run("git", "clone", "-q", server.url, clone)
    changed = range(size - size // 10, size)
    write_notes(clone, {corpus.make_path(n): corpus.make_note(n, 1) for n in changed})
    _sync_by_hand(clone)


def _measure_mount_latency(mount, corpus, name, load):
    rows = {}
    for column, value in measure_latency(mount, corpus, load).items():
        action, statistic = column.split(", ")
        rows.setdefault(f"{action} on the mount, {name}", {})[statistic] = value
    return rows


def _time_rounds(vault, path, server, scratch):
    """The plain clone has a remote of its own, so that neither side receives a commit."""
    counter = itertools.count()
    with GitServer(scratch / "other") as other:
        run("git", "clone", "-q", server.url, plain := scratch / "plain")
        run("git", "remote", "set-url", "origin", other.url, cwd=plain)
        run("git", "push", "-q", cwd=plain)

        def edit_and_sync(directory, sync, _):
            with (directory / path).open("a") as note:
                note.write(f"Edit {next(counter)}\n")
            sync()

        actions = {
            "one changed note, by hand": (plain, partial(_sync_by_hand, plain)),
            "one changed note, a round": (vault.root, partial(vault.call, RunSync())),
            "one changed note, `vaultfs sync`": (vault.root, partial(vault.run_cli, "sync")),
        }
        times = time_interleaved(
            {name: partial(edit_and_sync, *action) for name, action in actions.items()},
            range(_ROUNDS),
        )
    return {name: {"median": median(t), "p95": compute_p95(t)} for name, t in times.items()}


def _sync_by_hand(directory):
    for command in ("add -A", "commit -qm Notes", "pull -q --no-rebase", "push -q"):
        run(*_GIT, *command.split(), cwd=directory)


def _measure_idle_percent(vault):
    vault.configure("")
    vault.wait_until_idle()
    vault.call(RunSync())
    time.sleep(ANCHOR_DELAY_SECONDS)
    pids = list_process_tree(vault.get_daemon_pid())

    def measure_total_seconds():
        fields = Path(f"/proc/{pids[0]}/stat").read_text().rpartition(")")[2].split()
        exited_children_ticks = int(fields[13]) + int(fields[14])
        return measure_cpu_seconds(pids) + exited_children_ticks / 100

    before = measure_total_seconds()
    time.sleep(_IDLE_SECONDS)
    return 100 * (measure_total_seconds() - before) / _IDLE_SECONDS
