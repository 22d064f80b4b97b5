"""Notices and progress, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from udgcli.common.text import printable

PLAIN_LINE_SECONDS = 10
# Set in processes that share a terminal, where live bars would overwrite each other.
PLAIN_VARIABLE = "UDG_PLAIN_PROGRESS"
_is_quiet = ContextVar("is_quiet", default=False)
_is_muted = ContextVar("is_muted", default=False)
_told: ContextVar[set[str] | None] = ContextVar("told", default=None)


class Advance(Protocol):
    def __call__(self, done: int, detail: str = "") -> None: ...


def _is_silent() -> bool:
    return _is_muted.get() or os.environ.get("RANK", "0") != "0"


def notice(message: str) -> None:
    """Tell the user something. The text is never read as markup."""
    told = _told.get()
    if not _is_quiet.get() and message not in (told or ()):
        _say(message)
        if told is not None:
            told.add(message)


def _say(message: str) -> None:
    if not _is_silent():
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop notices, and show progress only while it lasts."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


@contextmanager
def silent() -> Iterator[None]:
    """Print nothing at all."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Give each notice once, for a command that reads its source twice."""
    token = _told.set(set())
    try:
        yield
    finally:
        _told.reset(token)


@contextmanager
def progress(title: str, total: int, start: int = 0) -> Iterator[Advance]:
    """A Rich bar in a terminal and plain lines elsewhere. Call the result with the count done so far."""
    if _is_silent() or os.environ.get(PLAIN_VARIABLE) or not sys.stderr.isatty():
        yield _plain_lines(title, total, start, time.monotonic)
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
    from rich.table import Column

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=12),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[detail]}", markup=False, table_column=Column(overflow="fold")),
        console=Console(stderr=True),
        refresh_per_second=2,
        transient=_is_quiet.get(),
    ) as bar:
        task = bar.add_task(printable(title), total=total, completed=start, detail="")
        yield lambda done, detail="": bar.update(task, completed=done, detail=detail)


def _plain_lines(title: str, total: int, start: int, clock: Callable[[], float]) -> Advance:
    began = last_line = clock()

    def advance(done: int, detail: str = "") -> None:
        nonlocal last_line
        now, has_news = clock(), detail and not _is_quiet.get()
        if now - last_line >= PLAIN_LINE_SECONDS or (done >= total and (has_news or last_line > began)):
            left = (now - began) * (total - done) / max(done - start, 1)
            _say(f"{title}: {done}/{total}, {left:.0f} s left  {detail}".rstrip())
            last_line = now

    return advance
