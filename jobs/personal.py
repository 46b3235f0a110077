"""Tuning the adapter in use further, on one scope's own messages and feedback."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

from filelock import FileLock, Timeout

from ..data_prep.personal import Asked
from ..data_prep.prepare import has_reply, rehearsal_rows
from ..inference.adapters import CONFIG, average_weights, read_manifest, weights_file, write_manifest
from ..inference.generation import LocalModel
from ..inference.preset import choose_preset
from ..kernel import PagefaultError, Profile
from ..kernel.files import write_json, write_text
from ..kernel.store import Store, erasure
from ..kernel.store.tunes import PersonalAdapter, Tunes
from ..training.examples import OPEN
from ..training.run import Job
from ..training.supervisor import announce_training
from .personal_examples import write_examples
from .personal_history import SplitChat, read_history
from .personal_report import REPORT, STATUS, examine, summarise
from .prepare import cached_embedder
from .progress import Note, Progress, Report, silent
from .train import continuing, make_settings, train

_FEWEST_ROWS = 6
_RATE = 0.25  # Of the preset's learning rate, since the adapter has learned most of its job.
_ROWS = 600  # Examples are repeated under other names and values, to make about so many.
_COPIES = (2, 8)  # The fewest and the most of each.
_ROWS_PER_PERSON = 25  # One made-up person's scenes are mixed in for so many of the user's rows.
_WINDOWS_PER_STEP = 4


@dataclass(frozen=True)
class PersonalTuning:
    db: Path
    scope: str
    adapter: Path  # The general one. A personal adapter that stands in for it is what is trained further.
    embedder: str | None = "default"
    hours: float | None = 0.5  # Of training.
    steps: int | None = None
    limit: int = 60  # Questions in each of the two tests. Four times as many are written to train on.

    def run(self, report: Report = silent) -> dict[str, Any]:
        """Return the report. It starts afresh each time, because the store has moved on."""
        tunes = Tunes(self.db, self.scope)
        with Store(self.db, self.scope) as store:
            history = read_history(store)
            with _exclusive(tunes), announce_training(), _unless_erased(store, tunes, report) as watched:
                return self._tune(tunes, history, watched)

    def _tune(self, tunes: Tunes, history: SplitChat, report: Report) -> dict[str, Any]:
        start = tunes.standing_in_for(self.adapter) or self.adapter
        profile, taught, held_out = self._prepare(start, history, tunes.work / "data", report)
        preset = choose_preset(model=read_manifest(start).base_model)
        settings = make_settings(
            preset,
            **continuing(start),
            learning_rate=_RATE * preset.train["learning_rate"],
            hours=None if self.steps else self.hours,
            steps=self.steps,
            epochs=1,
            validations=1,
            windows_per_step=_WINDOWS_PER_STEP,
            skip_long=True,
        )
        train(Job(tunes.work / "data", run := tunes.work / "run", settings), report=report)
        write_manifest(run, read_manifest(run).with_profile(replace(profile, scope=self.scope)))
        # On so few examples, the tuned weights alone decline much that they used to answer.
        average_weights(run, start)

        embedder = cached_embedder(self.embedder)
        before, after = (
            examine(each, held_out, taught, self.limit, embedder, report, name)
            for each, name in ((start, "Before"), (run, "After"))
        )
        results = summarise(before, after, held_out)
        report(Progress("Saving", 1))
        folder = self._keep(tunes, run, start, taught, results["figures"])
        if results["figures"]["wins"]:
            tunes.use(int(folder.name))
        write_json(tunes.work / REPORT, results := results | {"adapter": str(folder)})
        return results

    def _prepare(
        self, start: Path, history: SplitChat, out: Path, report: Report
    ) -> tuple[Profile, list[Asked], list[Asked]]:
        """Write the rows. Return them as they were before their disguise, and the held-out questions."""
        model = LocalModel.open(adapter=start)
        if (profile := model.profile).scope not in (None, self.scope):
            raise PagefaultError(f"{start} is the personal adapter of another scope.")
        periods = [history.earlier.sample(4 * self.limit), history.latest.sample(self.limit // 2)]
        taught, held_out = write_examples(model, periods, self.embedder, report)
        if len(taught) < _FEWEST_ROWS or not held_out:
            raise PagefaultError(
                f"Your chat gave only {len(taught)} examples to train on and {len(held_out)} to "
                "judge by. Chat some more, mark replies as right or wrong, and try again."
            )

        rng, (fewest, most) = Random(0), _COPIES
        rows = [
            each.disguised_row(f"{n}/{copy}", rng)
            for n, each in enumerate(taught)
            for copy in range(min(most, max(fewest, _ROWS // len(taught))))
        ]
        rows += rehearsal_rows(1 + len(rows) // _ROWS_PER_PERSON, profile, cached_embedder(self.embedder))
        for name, is_written in (("train.jsonl", True), (OPEN, False)):
            write_text(out / name, "".join(f"{json.dumps(r)}\n" for r in rows if has_reply(r) == is_written))
        manifest = {
            "prompt_version": profile.prompt_version,
            "limits": asdict(profile.limits),
            "scope": self.scope,
        }
        write_json(out / "manifest.json", manifest | {"train_conversations": []})
        report(Note(f"{len(taught)} examples of yours to train on, and {len(held_out)} held out."))
        return profile, taught, held_out

    def _keep(
        self, tunes: Tunes, run: Path, start: Path, taught: Sequence[Asked], figures: dict[str, Any]
    ) -> Path:
        """Only the weights and their figures leave the work folder."""
        shown = {id for each in taught for id in each.memories}
        inherited = [id for each in tunes.adapters() if each.folder == start for id in each.memories]
        (folder := tunes.next_folder()).mkdir()
        for file in (weights_file(run), run / CONFIG):
            shutil.copy(file, folder)
        write_manifest(folder, read_manifest(run))
        finished = datetime.now().astimezone().isoformat(timespec="seconds")
        tunes.add(
            PersonalAdapter(
                folder, str(self.adapter.resolve()), sorted({*shown, *inherited}), finished, figures
            )
        )
        for spent in (tunes.work / "data", run / "checkpoints"):
            shutil.rmtree(spent)
        return folder


@contextmanager
def _exclusive(tunes: Tunes) -> Iterator[None]:
    tunes.folder.parent.mkdir(mode=0o700, exist_ok=True)
    tunes.folder.mkdir(exist_ok=True)
    try:
        held = FileLock(tunes.lock, timeout=1).acquire()
    except Timeout:
        raise PagefaultError(f"{tunes.scope} is being tuned already.") from None
    with held:
        shutil.rmtree(tunes.work, ignore_errors=True)
        yield


@contextmanager
def _unless_erased(store: Store, tunes: Tunes, report: Report) -> Iterator[Report]:
    """A report that keeps the status file, and stops the job at any erasure: it holds text from before."""
    erasures = erasure.count(store)

    def check() -> None:
        if erasure.count(store) != erasures:
            shutil.rmtree(tunes.work, ignore_errors=True)
            raise PagefaultError(
                "A memory was erased during the tune, so its work was discarded. Start it again."
            )

    def watched(event: Note | Progress) -> None:
        check()
        if isinstance(event, Progress):
            write_json(tunes.work / STATUS, asdict(event))
        report(event)

    try:
        yield watched
    finally:
        check()
