"""Python's garbage collector, in the processes that are our own."""

import atexit
import gc


def collect_rarely() -> None:
    """Spare a command or a worker the collector's passes over torch's and the others' modules.

    They hold half a million objects that never become garbage. By default the collector visits them
    again and again while they load, and several times more at exit, for seconds in all. Memory
    that is in no cycle is still freed at once. Never call this in a user's process.
    """
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
