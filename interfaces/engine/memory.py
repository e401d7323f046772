"""Peak memory during one step of a longer process."""

import threading
from typing import Self

import psutil

_INTERVAL_SECONDS = 0.05


class PeakMemory:
    """Samples the process's resident size. The system's own peak never falls, so it cannot tell."""

    def __init__(self) -> None:
        self._process, self._done = psutil.Process(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self.peak: int = self._process.memory_info().rss

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()

    def _watch(self) -> None:
        finished = False
        while not finished:
            finished = self._done.wait(_INTERVAL_SECONDS)
            self.peak = max(self.peak, self._process.memory_info().rss)
