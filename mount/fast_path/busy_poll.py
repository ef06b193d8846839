"""Serves consecutive requests without a pass through trio's scheduler for each.

A scheduler pass costs several times as much as a cached request, and a program usually sends its
next request within microseconds of a reply. pyfuse3 reaches its event loop through the module
attribute `pyfuse3.trio`, which `pyfuse3.asyncio` replaces in the same way.
"""

import select
from contextlib import nullcontext
from time import perf_counter
from types import SimpleNamespace

import pyfuse3
import trio

from mount.fast_path.proxy import FuseProxy
from mount.handlers.files import FileHandlers

SPIN_SECONDS = 60e-6
# After a spin times out, this many waits skip it: the client may need this CPU to proceed.
# The count doubles with each consecutive timeout.
MIN_SPIN_BACKOFF_COUNT, MAX_SPIN_BACKOFF_COUNT = 16, 256
# Only `select` takes a timeout below a millisecond, and only for descriptors below FD_SETSIZE.
SELECT_TIMEOUT_SECONDS = 200e-6
FD_SETSIZE = 1024
# The longest time for which the daemon's other tasks are not scheduled.
TIME_SLICE_SECONDS = 2e-3


class BusyPoller:
    """Replaces `trio.lowlevel.wait_readable` for pyfuse3, and owns the proxy."""

    def __init__(self, files: FileHandlers) -> None:
        self._files = files
        self._proxy: FuseProxy | None = None
        self._poller = select.poll()
        self._wait_lock = trio.Lock()
        self._slice_deadline = 0.0
        self._spins_to_skip = 0
        self._backoff_count = MIN_SPIN_BACKOFF_COUNT

    def install(self) -> None:
        """Make `pyfuse3.main` use this poller until `close` is called."""
        vars(pyfuse3)["trio"] = SimpleNamespace(
            # pyfuse3 takes this lock before every wait. `_wait_lock` is taken only to block.
            Lock=nullcontext,
            ClosedResourceError=trio.ClosedResourceError,
            open_nursery=trio.open_nursery,
            lowlevel=SimpleNamespace(
                wait_readable=self._wait_readable,
                current_task=trio.lowlevel.current_task,
                current_trio_token=trio.lowlevel.current_trio_token,
            ),
        )

    def invalidate_inode(self, number: int, attributes_only: bool) -> None:
        if self._proxy is not None:
            self._proxy.invalidate_inode(number, attributes_only)

    def invalidate_entry(self, parent_number: int, name: bytes) -> None:
        if self._proxy is not None:
            self._proxy.invalidate_entry(parent_number, name)

    def close(self) -> None:
        vars(pyfuse3)["trio"] = trio
        if self._proxy is not None:
            self._proxy.close()

    async def _wait_readable(self, session_descriptor: int) -> None:
        """Return when pyfuse3 has a request to read."""
        if (proxy := self._proxy) is None:
            # pyfuse3 reveals its descriptor only through this call.
            proxy = self._proxy = FuseProxy(session_descriptor, self._files)
            self._poller.register(proxy.device, select.POLLIN)
        proxy.forward_replies()
        while True:
            if not self._poll_briefly(proxy):
                async with self._wait_lock:
                    if not self._poller.poll(0):
                        await trio.lowlevel.wait_readable(proxy.device)
                self._slice_deadline = perf_counter() + TIME_SLICE_SECONDS
            if proxy.receive_request():
                return

    def _poll_briefly(self, proxy: FuseProxy) -> bool:
        """Spin, then block in `select`. Return whether a request is likely to be ready."""
        if (now := perf_counter()) > self._slice_deadline:
            return False
        if proxy.expects_request:
            return True
        device, poll = proxy.device, self._poller.poll
        if self._spins_to_skip:
            self._spins_to_skip -= 1
        elif poll(0):
            return True
        else:
            spin_deadline = now + SPIN_SECONDS
            while perf_counter() < spin_deadline:
                if poll(0):
                    self._backoff_count = MIN_SPIN_BACKOFF_COUNT
                    return True
            self._spins_to_skip = self._backoff_count
            self._backoff_count = min(2 * self._backoff_count, MAX_SPIN_BACKOFF_COUNT)
        if device < FD_SETSIZE and select.select((device,), (), (), SELECT_TIMEOUT_SECONDS)[0]:
            return True
        self._spins_to_skip = 0
        return False
