"""The queue of changed paths, which limits how often a slow note is reindexed in the background."""

import math
import time
from collections.abc import Iterable

_COOLDOWN_FACTOR = 9  # so that a note that changes continuously takes a tenth of one core
_MIN_COST_SECONDS = 0.02  # a cheaper note has no cooldown


class HintQueue:
    """An ordered set of paths. After a slow refresh, a path has a cooldown. Not thread-safe."""

    def __init__(self) -> None:
        self.waiter_count = 0  # while a caller waits for the index, cooldowns are ignored
        self._paths: dict[str, None] = {}
        self._cooldown_ends: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def add(self, paths: Iterable[str]) -> None:
        self._paths.update(dict.fromkeys(paths))

    def pop_path(self, *, skip_deferred: bool) -> str | None:
        """Removes and returns the oldest path, or None if there is none."""
        skipped = self.get_deferred() if skip_deferred else {}
        path = next((path for path in self._paths if path not in skipped), None)
        if path is not None:
            del self._paths[path]
        return path

    def start_cooldown(self, path: str, cpu_seconds: float) -> None:
        """Records that refreshing `path` took `cpu_seconds`."""
        if cpu_seconds >= _MIN_COST_SECONDS:
            now = time.monotonic()
            self._cooldown_ends = {
                key: end for key, end in self._cooldown_ends.items() if end > now
            }
            self._cooldown_ends[path] = now + _COOLDOWN_FACTOR * cpu_seconds

    def get_deferred(self) -> dict[str, float]:
        """Returns the queued paths that are in their cooldown, with the time at which it ends."""
        now = math.inf if self.waiter_count else time.monotonic()
        ends = self._cooldown_ends.items()
        return {path: end for path, end in ends if end > now and path in self._paths}

    def get_due_time(self) -> float:
        """Returns the monotonic time at which background work can take the next path."""
        deferred = self.get_deferred()
        return 0 if len(deferred) < len(self) else min(deferred.values(), default=math.inf)
