"""The mount's latency while the daemon has much else to do."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from tests.benchmarks.harness.corpus import write_notes
from tests.benchmarks.harness.timing import compute_p95, run, time_call
from tests.support.mounting import mount_vault

SIZES = (10_000,)
_PROBED_NOTES = 50  # no checkout changes these
_PAUSE_SECONDS = 0.005
_SAMPLE_SECONDS = 3  # for a load that has no end


def measure(workspace, size):
    with workspace.copy_vault(size) as vault, mount_vault(vault) as mount:
        git = _create_commits(workspace, vault, size)
        vault.wait_until_idle()

        def check_out(directory, commit):
            git("checkout", "-q", commit, cwd=directory)
            vault.wait()

        loads = {
            "at rest": partial(time.sleep, _SAMPLE_SECONDS),
            "`git checkout` in the VAULT directory": partial(check_out, vault.root, "changed"),
            "`git checkout` on the mount": partial(check_out, mount, "main"),
            "reindex, keywords": partial(vault.run_cli, "reindex", "--keyword", timeout=None),
            "reindex, vectors": partial(time.sleep, _SAMPLE_SECONDS),
        }
        return {
            name: measure_latency(mount, workspace.corpus, load) for name, load in loads.items()
        }


def _create_commits(workspace, vault, size):
    """`changed` differs from `main` in half of the notes. The daemon sees only `main`."""
    corpus, repository = workspace.corpus, vault.root.with_name("repository")
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    git = partial(run, "git", *identity, f"--git-dir={repository}", "--work-tree=.")
    with workspace.create_scratch() as other:
        git("init", "-q", "--initial-branch=main", cwd=vault.root)
        (repository / "info" / "exclude").write_text("/*\n!/topic-*\n")
        git("add", ".", cwd=vault.root)
        git("commit", "-qm", "Add the notes", cwd=vault.root)
        git("checkout", "-qb", "changed", cwd=vault.root)
        write_notes(
            other, {corpus.make_path(n): corpus.make_note(n, 1) for n in range(size // 2, size)}
        )
        git("add", "--ignore-removal", ".", cwd=other)
        git("commit", "-qm", "Change half of them", cwd=other)
        git("symbolic-ref", "HEAD", "refs/heads/main", cwd=vault.root)
        git("reset", "-q", cwd=vault.root)
    return git


def measure_latency(mount, corpus, load):
    """Reads and saves on `mount` until `load` returns."""
    probed = {
        mount / corpus.make_path(n): corpus.make_note(n).encode() for n in range(_PROBED_NOTES)
    }
    times = {"read": [], "save": []}
    scratch = mount / "probe.md"
    with ThreadPoolExecutor() as threads:
        work = threads.submit(load)
        for turn, (file, data) in enumerate(itertools.cycle(probed.items())):
            times["read"].append(time_call(file.read_bytes))
            if turn % 10 == 0:
                times["save"].append(time_call(scratch.write_bytes, data + b"%d" % turn))
            if work.done():
                break
            time.sleep(_PAUSE_SECONDS)
        work.result()
    return {
        f"{action}, {name}": statistic(values)
        for action, values in times.items()
        for name, statistic in (("median", median), ("p95", compute_p95))
    }
