"""Where each released name is now. A target in `compat` is a shim, for one that also behaves otherwise."""

from collections.abc import Callable
from typing import Any

from . import widening
from .widening import old_keywords

# Modules that are gone, and their successors.
MODULES = {
    "benchmarks.fitting": "jobs.fitting",
    "benchmarks.trials": "evaluation.trials",
    "evaluation.contestants": "evaluation.models",
    "kernel.paging.corrections": "kernel.corrections",
    "kernel.paging.traits": "kernel.store.traits",
    "kernel.paging.words": "kernel.words",
    "kernel.store.words": "kernel.words",
    "server.answering": "runtime.responder",
    "server.engine": "runtime.engine",
    "server.media": "runtime.media",
    "server.resent": "runtime.client_chats",
    "server.resident": "runtime.models",
    "server.settings": "runtime.settings",
    "server.turns": "runtime.turns",
    "server.watched": "runtime.monitoring",
    "server.worker": "runtime.worker",
}

# By released module: the names that it, or its successor, no longer has in their released form.
NAMES = {
    "benchmarks.sums": {"exam_of": "compat.evaluation.exam_of"},
    "cli.calibrate": {"run_calibration": "compat.jobs.run_calibration"},
    "cli.evaluate": {
        "Evaluation": "compat.jobs.Evaluation",
        "pick_conversation": "jobs.evaluate.pick_conversation",
    },
    "cli.memory_transfer": {"export": "cli.memory_backup.export"},
    "cli.prepare": {
        "benchmark_embedder": "compat.jobs.benchmark_embedder",
        "load_locomo": "jobs.prepare.load_locomo",
        "make_recipe": "compat.jobs.make_recipe",
        "write_examples": "compat.jobs.write_examples",
    },
    "cli.terminal": {"duration": "jobs.progress.duration"},
    "cli.train": {
        "make_settings": "compat.jobs.make_settings",
        "offer": "compat.jobs.offer",
        "run_training": "compat.jobs.run_training",
    },
    "cli.tune": {"Tuning": "compat.jobs.Tuning"},
    "data_prep.imports.importer": {"survey": "data_prep.imports.checking.survey"},
    "data_prep.imports.vendors": {"NO_TEXT": "data_prep.imports.items.NO_TEXT"},
    "data_prep.prepare": {
        "prepare": "compat.data_prep.prepare",
        "EMPTY_EVERY": "data_prep.sources.EMPTY_EVERY",
        "UNAIDED_EVERY": "data_prep.sources.UNAIDED_EVERY",
    },
    "evaluation.compare": {"compare": "compat.evaluation.compare"},
    "evaluation.contestants": {"Contestant": "evaluation.models.CachedModel"},
    "evaluation.predictions": {"Exam": "compat.evaluation.Exam"},
    "inference.generation": {
        "move_limits": "compat.evaluation.move_limits",
        "move_threshold": "inference.profiles.move_threshold",
    },
    "kernel.loop": {"Limits": "kernel.profile.Limits"},
    "kernel.prompt": {"PROMPT_VERSION": "compat.moves.PROMPT_VERSION"},
    "server.answering": {"Answering": "compat.server.Answering"},
    "server.daemon": {"TOKEN": "runtime.access.TOKEN"},
    "server.engine": {"Engine": "compat.server.Engine", "status_of": "server.errors.status_of"},
    "server.resent": {
        "is_chore": "runtime.background.is_background_task",
        "withdraw_replies": "compat.server.withdraw_replies",
    },
    "server.resident": {"Resident": "compat.server.Resident"},
    "server.routes_openai": {
        name: f"server.openai_schema.{name}"
        for name in ("ChatMessage", "Content", "ImageUrl", "MODEL_NAMES", "Part", "StreamOptions")
    },
    "server.turns": {
        "Cancelled": "runtime.errors.Interrupted",
        "ClientChat": "compat.turns.ClientChat",
        "ENDINGS": "compat.turns.ENDINGS",
        "Event": "compat.turns.Event",
        "Job": "compat.turns.Job",
        "Refused": "server.errors.HttpError",
        "describe": "server.wire.encode_window",
        "records": "server.wire.records",
        "relay_to": "compat.turns.relay_to",
    },
    "server.watched": {
        "Detached": "runtime.monitoring.ThreadedModel",
        "Watched": "runtime.monitoring.MonitoredModel",
        "watch": "runtime.monitoring.monitor",
    },
    "server.worker": {"Worker": "compat.server.Worker"},
    "training.examples": {"read_messages": "training.rows.read_messages"},
}

# Names that stayed and changed. Each is wrapped, so that it takes the released call as well as today's.
WIDENED: dict[str, dict[str, Callable[[Any], Any]]] = {
    "benchmarks.sums": {"run": old_keywords(exam="eval_set")},
    "cli.chat_output": {"show": widening.show, "explain": widening.explain},
    "data_prep.words": {"stems": widening.stems},
    "evaluation.calibration": {"trace": old_keywords(exam="eval_set")},
    "evaluation.compare": {"Comparison": widening.comparison},
    "evaluation.predictions": {"predict": old_keywords(exam="eval_set")},
    "server.client": {"Daemon": widening.daemon},
    "training.metrics": {"auroc": old_keywords(due="positives", undue="negatives")},
}

PROMPT_VERSION = 1
