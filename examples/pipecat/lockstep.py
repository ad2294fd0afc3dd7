"""An event loop on the room's time, so that Pipecat runs unchanged outside real time."""

import asyncio
import time


class RoomLoop(asyncio.SelectorEventLoop):
    """Time stands still until `advance` is called. Making one takes over the process's clocks."""

    def __init__(self) -> None:
        super().__init__()
        self._now_s = time.monotonic()
        began_s = time.time() - time.monotonic()
        time.monotonic = time.perf_counter = self.time
        time.monotonic_ns = lambda: round(self._now_s * 1e9)
        time.time = lambda: began_s + self._now_s

    def time(self) -> float:
        return self._now_s

    def run_in_executor(self, executor, function, *arguments):
        """Runs it at once, so that a model takes no room time however slow this computer is."""
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def advance(self, by_s: float) -> None:
        """Moves the clock on, and runs all that is due by then."""
        self._now_s += by_s
        while True:
            self.call_soon(self.stop)
            self.run_forever()
            if not self._ready:
                return
