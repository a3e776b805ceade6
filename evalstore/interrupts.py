"""Keeping Ctrl-C what it is.

Compiled libraries that call back into Python turn a KeyboardInterrupt into an error of their own,
which would then be reported as a fault of the input.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_presses = 0


def _count(number: int, frame: FrameType | None) -> None:
    global _presses
    _presses += 1
    raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """A block that fails after Ctrl-C ends in KeyboardInterrupt, whatever became of the first."""
    in_main = threading.current_thread() is threading.main_thread()
    # A program with a handler of its own keeps it.
    install = in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    before = _presses
    try:
        if install:
            signal.signal(signal.SIGINT, _count)
        yield
    except Exception:
        if in_main and _presses > before:
            raise KeyboardInterrupt from None
        raise
    finally:
        if install and signal.getsignal(signal.SIGINT) is _count:
            signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def killable() -> Iterator[None]:
    """`kill` and Slurm stop the block as Ctrl-C does, so that its temporary files go with it."""
    received = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        _count(number, frame)

    ending = (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP"))
    # nohup ignores SIGHUP, and that must stay so.
    taken = [each for each in ending if signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
