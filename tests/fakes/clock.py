"""An event loop on a fake clock: waiting takes no time, and threads' work runs in place."""

import asyncio
import selectors


class _Selector(selectors.DefaultSelector):
    now = 0.0
    stride = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("everything waits, and nothing ever will happen")
        if timeout:
            self.now += max(timeout, self.stride)
        return []


class FakeClockLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Selector()
        super().__init__(self._clock)
        self._clock_resolution = 1e-6

    def time(self):
        return self._clock.now

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def pass_time(self, seconds):
        """Over days, timers fire up to a three-hundredth of the whole wait late, so that idle polling costs nothing."""
        self._clock.stride = seconds / 300 if seconds > 600 else 0
        self.run_until_complete(asyncio.sleep(seconds))
        self._clock.stride = 0
