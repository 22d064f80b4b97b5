"""Worker processes that share this machine, for `udg run --jobs`."""

import _thread
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import connection
from typing import Any, TypeVar

from udgcli.common.console import PLAIN_VARIABLE
from udgcli.common.cores import usable_cores
from udgcli.common.errors import UdgError
from udgcli.common.lifetime import end_with_parent

T = TypeVar("T")
# Of a worker.
_is_stopping = threading.Event()
_working = threading.Lock()


def side_by_side(tasks: Sequence[Callable[[], T]], jobs: int, share_gpus: bool = False) -> list[T | UdgError]:
    """Each task's result, or an error where its process died. The tasks must be picklable."""
    spawn = multiprocessing.get_context("spawn")
    # Closing the pipe asks the workers to stop. A signal would not do, since Windows ends a process at once.
    stop_reader, stop_writer = spawn.Pipe(duplex=False)

    def new_worker(slot: int) -> ProcessPoolExecutor:
        # An executor for each worker, since a process that dies breaks its whole executor.
        return ProcessPoolExecutor(1, spawn, _start, (stop_reader, jobs, slot if share_gpus else None))

    workers = [new_worker(slot) for slot in range(jobs)]
    idle, waiting = list(range(jobs)), deque(enumerate(tasks))
    running: dict[Future[T], tuple[int, int]] = {}
    results: dict[int, T | UdgError] = {}
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while waiting or running:
            while waiting and idle:
                slot = idle.pop()
                place, task = waiting.popleft()
                running[workers[slot].submit(_work, task)] = slot, place
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, place = running.pop(future)
                try:
                    results[place] = future.result()
                except BrokenProcessPool:
                    results[place] = UdgError("Its process died. If memory ran out, lower --jobs or `batch_size`.")
                    workers[slot] = new_worker(slot)
                idle.append(slot)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
        stop_writer.close()
        for worker in workers:
            worker.shutdown()
    return [results[place] for place in range(len(tasks))]


def _start(stop_reader: Any, jobs: int, gpu: int | None) -> None:
    """Limit this process to its share of a machine that `jobs` of them work on."""
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_when_closed, args=[stop_reader], daemon=True).start()
    os.environ[PLAIN_VARIABLE] = "1"
    import torch
    from threadpoolctl import threadpool_limits

    threads = max(1, usable_cores() // jobs)
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    if gpu is not None:
        os.environ["LOCAL_RANK"] = str(gpu % torch.cuda.device_count())


def _work(task: Callable[[], T]) -> T:
    with _working:
        # Only a task hears Ctrl-C. Between tasks it would end in a traceback.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            if _is_stopping.is_set():
                raise KeyboardInterrupt
            return task()
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)


def _stop_when_closed(stop_reader: Any) -> None:
    """Act as Ctrl-C does, on which training saves its state."""
    connection.wait([stop_reader])
    _is_stopping.set()
    _thread.interrupt_main()
    # Where the parent was killed, nobody else will end this process.
    if parent := multiprocessing.parent_process():
        parent.join()
        with _working:
            os._exit(1)
