"""What paging and adding cost as a store grows, beside the least that any hybrid search must do.

Times are CPU time, so that a busy machine does not count against either side.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from numpy.typing import NDArray

from ..data_prep.conversation import open_conversation
from ..data_prep.people import read_people
from ..kernel import Kernel, Memory
from ..kernel.paging.models import Embedder
from ..kernel.paging.vectors import passage
from .tables import Table

SIZES = (1_000, 10_000, 100_000, 1_000_000)
IN_CHAT = "50, with embedding"
WIDTH = 384
_QUESTIONS = 30
_BATCH = 5_000
_COLUMNS = [
    "page ms",
    "bare ms",
    "ratio",
    "add ms",
    "page after add ms",
    "first page ms",
    "resident MB",
    "file MB",
]

# Words follow Zipf's law, and the commonest are English's own, as in real chat.
_COMMON = "i the to and a it you my is that of for in so with was have me on what did when about"
_AS_LETTERS = str.maketrans("0123456789", "abdeiklmor")  # A word with a digit would be read as a value.
_VOCABULARY = np.array(_COMMON.split() + [f"w{number}x".translate(_AS_LETTERS) for number in range(30_000)])
_CHANCES = np.cumsum(1 / (np.arange(len(_VOCABULARY)) + 2.7))


class RandomEmbedder:
    name = "random"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        return np.random.default_rng(len(texts[0])).random((len(texts), WIDTH), np.float32) - np.float32(0.5)


def run(
    sizes: Sequence[int], embedder: Embedder | None, on_step: Callable[[str], None] = lambda step: None
) -> list[Table]:
    rows: dict[str, list[float | None]] = {}
    stream, stored = messages(), 0
    with (
        TemporaryDirectory() as folder,
        Kernel.open(path := Path(folder) / "memory.db", embedder=RandomEmbedder()) as kernel,
        closing(sqlite3.connect(Path(folder) / "bare.db")) as bare,
    ):
        bare.execute("CREATE VIRTUAL TABLE bare USING fts5(text, tokenize=porter)")
        for size in sorted(sizes):
            on_step(f"Growing the store to {size:,} messages")
            while batch := list(islice(stream, max(0, min(_BATCH, size - stored)))):
                stored += len(kernel.add(batch))
                with bare:
                    bare.executemany("INSERT INTO bare VALUES (?)", [(each.content,) for each in batch])
            paging, least = _side_by_side(kernel, bare, size)
            adding = median(_milliseconds(partial(kernel.add, [each])) for each in islice(stream, 25))
            stored += 25
            after_adding = _milliseconds(partial(kernel.page, questions()[0]))
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                first, resident = fresh.submit(_first_page, path).result()
            on_disk = sum(file.stat().st_size for file in path.parent.glob("memory.db*")) / 1e6
            figures = (
                paging,
                least,
                paging / least,
                adding,
                after_adding,
                first,
                resident,
                on_disk,
            )
            rows[f"{size:,}"] = [round(figure, 2 if figure < 100 else None) for figure in figures]
    if embedder:
        rows[IN_CHAT] = [_in_chat(embedder), *[None] * (len(_COLUMNS) - 1)]
    tables = [Table("Paging, by messages stored", _COLUMNS, rows)]
    return [*tables, _ingestion(embedder)] if embedder else tables


def messages() -> Iterator[Memory]:
    """Sessions of 20 turns between two people, 10 to 40 words a turn."""
    rng, start = np.random.default_rng(0), datetime(2020, 1, 1)
    for number in range(2**62):
        yield Memory(
            f"{_words(rng, int(rng.integers(10, 41)))}.",
            speaker=("Ana", "Ben")[number % 2],
            source_role="user",
            session_id=f"s{number // 20}",
            source_timestamp=start + timedelta(minutes=number),
        )


def questions() -> list[str]:
    rng = np.random.default_rng(1)
    return [f"What did Ana {_words(rng, 6)}?" for _ in range(_QUESTIONS)]


def _words(rng: np.random.Generator, count: int) -> str:
    return " ".join(_VOCABULARY[_CHANCES.searchsorted(rng.random(count) * _CHANCES[-1])].tolist())


def _side_by_side(kernel: Kernel, bare: sqlite3.Connection, size: int) -> list[float]:
    """A whole `page`, and an FTS5 top 100 on the question's words with one float32 product."""
    matrix = np.random.default_rng(0).random((size, WIDTH), np.float32)

    def least(question: str) -> object:
        words = " OR ".join(f'"{word}"' for word in question.rstrip("?").split())
        sql = "SELECT rowid FROM bare WHERE bare MATCH ? ORDER BY rank LIMIT 100"
        return bare.execute(sql, (words,)).fetchall(), matrix @ matrix[0]

    works: list[Callable[[str], object]] = [kernel.page, least]
    return _medians(works, questions() * min(max(1, 10_000 // size), 5))


def _in_chat(embedder: Embedder) -> float:
    """What a user waits for: real questions on a person's chat, each of which is embedded."""
    times = []
    for person in read_people()[:5]:
        with open_conversation(person, embedder=embedder) as kernel:
            page = partial(kernel.page, today=person.today)
            times += _medians([page], [question.text for question in person.questions])
    return round(median(times), 2)


def _medians(works: Sequence[Callable[[str], object]], asked: list[str]) -> list[float]:
    """They take turns, so that a change in the machine's load falls on all."""
    for work in works:
        work(asked[0])
    times = [[_milliseconds(partial(work, question)) for work in works] for question in asked]
    return [median(column) for column in zip(*times, strict=True)]


def _first_page(path: Path) -> tuple[float, float]:
    """In a new process: the time to open and page once, and the megabytes that stay resident for it."""
    process = psutil.Process()
    before, start = process.memory_info().rss, time.process_time()
    with Kernel.open(path, embedder=RandomEmbedder()) as kernel:
        kernel.page(questions()[0])
        return 1000 * (time.process_time() - start), (process.memory_info().rss - before) / 1e6


def _ingestion(embedder: Embedder) -> Table:
    """Batches take turns, so that a change in the machine's load falls on both sides."""
    stream, adding, embedding = messages(), 0.0, 0.0
    with TemporaryDirectory() as folder, Kernel.open(Path(folder) / "memory.db", embedder=embedder) as kernel:
        kernel.add(islice(stream, 1))
        for _ in range(4):
            batch = list(islice(stream, 25))
            adding += _milliseconds(partial(kernel.add, batch))
            embedding += _milliseconds(partial(embedder.embed, [passage(each) for each in batch]))
    row: list[float | None] = [
        round(adding / 100, 2),
        round(embedding / 100, 2),
        round(adding / embedding, 2),
    ]
    return Table("Ingestion, a message", ["add ms", "embedding alone ms", "ratio"], {embedder.name: row})


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)
