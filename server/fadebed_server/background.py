"""Runs the recorder in a thread of its own, so that the server's answers never wait for it."""

import queue
import threading
from collections.abc import Callable

from fadebed_server.coordinator import RoundRecord
from fadebed_server.recorder import Recorder
from fadebed_server.rows import Timing

BACKLOG_BYTES = 256_000_000  # of models. Past it the server does wait, which shows as held time.
BACKLOG_ROUNDS = 1000


class Background:
    def __init__(self, recorder: Recorder, model_bytes: int, wake: Callable[[], None]) -> None:
        """`wake` is called when the run should end: its target is reached, or recording has failed."""
        self.error: Exception | None = None
        self._recorder, self._wake = recorder, wake
        backlog = min(BACKLOG_ROUNDS, 1 + BACKLOG_BYTES // max(1, model_bytes))
        self._rounds: queue.Queue[tuple[RoundRecord, Timing] | None] = queue.Queue(backlog)
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add(self, record: RoundRecord, timing: Timing) -> None:
        self._rounds.put((record, timing))

    def drain(self) -> None:
        self._rounds.put(None)
        self._thread.join()

    def _work(self) -> None:
        while self._take_one():
            if self.error or self._recorder.state.tally.target_reached:
                self._wake()

    def _take_one(self) -> bool:
        try:
            try:
                item = self._rounds.get(timeout=None if self.error else self._recorder.commit_due_s)
            except queue.Empty:
                self._recorder.commit()
                return True
            if item is None:
                return False
            if not self.error:
                self._recorder.add(*item)
        except Exception as error:
            self.error = error
        return True
