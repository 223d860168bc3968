"""A process pool whose workers end as soon as the parent is interrupted, fails or is killed."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager

from symlogit.errors import SymlogitError


@contextmanager
def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], process_count: int
) -> Iterator[Iterator[Result]]:
    """Yield an iterator of results, in the order of `items`. Only the parent handles SIGINT."""
    # A fork server is shared with the caller's own pools, and would keep the signal mask.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(process_count, context, _initialize_worker) as pool:
        try:
            with _block_sigint():
                futures = [pool.submit(function, item) for item in items]
            yield (future.result() for future in futures)
        except BrokenProcessPool as error:
            raise SymlogitError("a worker process ended before it returned a result") from error
        except BaseException:
            pool.terminate_workers()
            raise


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Workers inherit the signal mask, which covers the imports before `_initialize_worker`."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
