"""A pool of processes for CPU-bound jobs. In a thread, they would hold the GIL and stall FUSE."""

import errno
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import trio

from vaultfs.core.liveness import wait_until_hung
from vaultfs.redact.policy import Policy
from vaultfs.redact.shown_values import ValuesByPlaceholder

if TYPE_CHECKING:
    from vaultfs.store.store import Store

# The daemon's thread redacts a text up to this size itself.
MAX_INLINE_BYTES = 32 << 10
# The same for commands, which are rare enough that they would often wait for a worker to start.
MAX_INLINE_REQUEST_BYTES = 64 << 10
# Above this size, a file is synced in a thread, and exempt content is buffered on disk.
STREAM_BYTES = 1 << 20
_MAX_WORKERS = 4
_MAX_IDLE_WORKERS = 2
_HUNG_SECONDS = 10

type _Process = subprocess.Popen[bytes]


class Job(NamedTuple):
    """A call, and what the worker needs to construct a Store like the daemon's."""

    root: Path
    root_status: os.stat_result
    policy: Policy
    public_key: bytes
    shown_values: ValuesByPlaceholder
    function: Callable[..., Any]
    args: tuple[Any, ...]


class WorkerPool:
    """Starts workers on demand. A job may read the vault and seal values, but not commit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._idle: list[_Process] = []
        self._limiter = trio.CapacityLimiter(_MAX_WORKERS)

    async def run[*Args, T](self, function: Callable[[Store, *Args], T], *args: *Args) -> T:
        """Calls the module-level `function` with the worker's Store and `args`.

        Raises what the call raises, or EIO if the worker exits during it.
        """
        store = self._store
        root, root_status = store.directory.root, os.fstat(store.directory.descriptor)
        policy, shown_values = store.redactor.policy, store.shown_values.by_placeholder.copy()
        job = Job(root, root_status, policy, store.sealed.public_key, shown_values, function, args)
        async with self._limiter:
            reply = await self._run_job(job) or await self._run_job(job)
        if reply is None:
            raise OSError(errno.EIO, f"two worker processes hung during {function.__name__}")
        result, error = reply
        if error:
            raise error
        return cast(T, result)

    async def run_if_large[*Args, T](
        self, byte_count: int, function: Callable[[Store, *Args], T], *args: *Args
    ) -> T:
        """Like `run`, but with a small `byte_count` it calls `function` here, without yielding."""
        if byte_count <= MAX_INLINE_REQUEST_BYTES:
            return function(self._store, *args)
        return await self.run(function, *args)

    def close(self) -> None:
        while self._idle:
            _kill_process(self._idle.pop())

    async def _run_job(self, job: Job) -> tuple[object, Exception | None] | None:
        """Returns the job's result and error, or None if its worker hung and was killed."""
        process, reply = self._acquire_process(), None

        async def cancel_if_hung() -> None:
            await wait_until_hung(process.pid, _HUNG_SECONDS)
            nursery.cancel_scope.cancel()

        is_reusable = False
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(cancel_if_hung)
                try:
                    reply = await trio.to_thread.run_sync(
                        _send_job, process, job, abandon_on_cancel=True
                    )
                    is_reusable = True
                except OSError as error:
                    reply = None, error
                nursery.cancel_scope.cancel()
        finally:
            if is_reusable and len(self._idle) < _MAX_IDLE_WORKERS:
                self._idle.append(process)
            else:
                _kill_process(process)
        return reply

    def _acquire_process(self) -> _Process:
        while self._idle:
            if (process := self._idle.pop()).poll() is None:
                return process
            _kill_process(process)
        command = [sys.executable, "-P", "-m", "vaultfs.store.worker_process", str(os.getpid())]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _send_job(process: _Process, job: Job) -> Any:
    # With a file, pickle transfers large byte strings directly, and releases the GIL meanwhile.
    assert process.stdin and process.stdout
    try:
        pickle.dump(job, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except EOFError, pickle.UnpicklingError, BrokenPipeError:
        raise OSError(errno.EIO, f"worker process {process.pid} exited during a job") from None


def _kill_process(process: _Process) -> None:
    def wait_for_exit() -> None:
        with suppress(OSError), process:
            pass

    process.kill()
    trio.lowlevel.start_thread_soon(wait_for_exit, lambda outcome: None)
