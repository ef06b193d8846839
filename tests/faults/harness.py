"""A mounted vault under load, and the consistency check that ends every fault test."""

import os
import stat
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from mount import mountpoint
from tests.faults.workers import TOKENS, WORKER_TYPES
from tests.support.mounting import sync_mount
from tests.support.sandbox import find_sandbox_processes, wait_until
from vaultfs.cli.vaults import stop_daemon
from vaultfs.core import paths
from vaultfs.core.errors import Unavailable
from vaultfs.protocol.operations.daemon import Attach, Check, Status
from vaultfs.protocol.operations.redaction import Reveal

_PROGRAMS = {"index": b"index_host", "replay": b"replay_process", "daemon": b"vaultfs.daemon"}


def _wait_until_empty(find):
    """Wait until `find` returns nothing, since a resource may be in use briefly."""
    with suppress(AssertionError):
        wait_until(lambda: not find())
        return
    assert find() == []


class FaultHarness:
    """Runs a worker of each of `worker_types` against `vault`, inside the sandbox `base`."""

    def __init__(self, vault, base, worker_types=WORKER_TYPES):
        self.vault, self.base, self.path = vault, base, base / "mount"
        self.workers = [
            worker_type(vault, self.path, f"{worker_type.__name__.lower()}{number}")
            for number, worker_type in enumerate(worker_types)
        ]

    def mount(self):
        mountpoint.validate_mountpoint(self.path)
        self.vault.call(Attach(str(self.path)))
        paths.record_vault(self.vault.root, self.path)
        return self

    def stop(self):
        stop_daemon(self.vault.root)
        wait_until(lambda: not find_sandbox_processes(self.base))

    def get_status(self):
        return self.vault.call(Status())

    def run_steps(self, step_count=3):
        for worker in self.workers * step_count:
            worker.run_step()

    @contextmanager
    def run_load(self, pause_seconds=0, allow_io_errors=False):
        """Run all workers concurrently. Yields an event that is set if one of them fails."""
        stop_event, failures = threading.Event(), []

        def run(worker):
            try:
                while not stop_event.wait(pause_seconds):
                    worker.run_step()
            except Exception as error:
                if not (allow_io_errors and isinstance(error, OSError | Unavailable)):
                    failures.append(error)
                    stop_event.set()

        threads = [threading.Thread(target=run, args=[worker]) for worker in self.workers]
        for thread in threads:
            thread.start()
        try:
            yield stop_event
        finally:
            stop_event.set()
            for thread in threads:
                thread.join()
        if failures:
            raise failures[0]

    def list_processes(self):
        """Return the pids of the sandbox's processes by program name."""
        pids_by_program = {}
        for pid in find_sandbox_processes(self.base):
            with suppress(OSError, StopIteration):
                command = Path(f"/proc/{pid}/cmdline").read_bytes()
                name = next(name for name, marker in _PROGRAMS.items() if marker in command)
                pids_by_program.setdefault(name, []).append(pid)
        return pids_by_program

    def assert_consistent(self, *, vectors=False, extra_names=()):
        """Assert that no save is lost or partial, no secret is on disk, and no resource leaked.

        Stops the daemon. `extra_names` are entries that the test created in the vault's root.
        """
        self.vault.wait(keyword=not vectors)
        assert self.vault.call(Check()).differences == []
        self.assert_files_match_model()
        assert [path for token in TOKENS for path in self.vault.find_traces(token)] == []
        _wait_until_empty(lambda: self._find_leaked_files(extra_names))
        _wait_until_empty(
            lambda: [pids for pids in self.list_processes().values() if len(pids) > 1]
        )
        self.wait_for_closed_files()
        self.stop()
        assert mountpoint.find_mount(self.path) is None

    def wait_for_closed_files(self):
        _wait_until_empty(self._find_leaked_descriptors)

    def assert_files_match_model(self):
        sync_mount(self.vault)
        for worker in self.workers:
            worker.assert_matches_model(worker.stored)
            worker.assert_matches_model(worker.mounted)
            for name, text in worker.files.items():
                assert self.vault.call(Reveal(f"{worker.name}/{name}")).text == text
                assert not text or worker.is_searchable(name, text)

    def _find_leaked_files(self, extra_names):
        root, worker_names = self.vault.root, {worker.name for worker in self.workers}
        return [
            *(set(os.listdir(root)) - worker_names - {".vaultfs", *extra_names}),
            *root.glob(".vaultfs/tmp/*"),
            *Path(os.environ["VAULTFS_HOME"]).rglob(".*.tmp"),
        ]

    def _find_leaked_descriptors(self):
        """Find open notes and open deleted files. Only root can read the daemon's /proc/PID/fd."""
        leaked = []
        for pid in find_sandbox_processes(self.base):
            for link in Path(f"/proc/{pid}/fd").glob("*"):
                with suppress(OSError):
                    target, is_file = link.readlink(), stat.S_ISREG(link.stat().st_mode)
                    is_deleted = target.is_relative_to(self.base) and not target.exists()
                    if is_deleted or (is_file and target.is_relative_to(self.vault.root)):
                        leaked.append(target)
        return leaked
