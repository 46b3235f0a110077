import gzip
import json
import math

import pytest
from lockers import tiny_settings

from pagefault.benchmarks.time_to_quality.compare import Race
from pagefault.benchmarks.time_to_quality.data import write_unshared
from pagefault.benchmarks.time_to_quality.runs import RunResult
from pagefault.benchmarks.time_to_quality.search import best_rate, seconds_to_reach
from pagefault.data_prep import topical_chat
from pagefault.kernel import PagefaultError
from pagefault.training.rows import read_rows


@pytest.mark.parametrize("best", [0.125, 0.5, 1, 2, 8])
def test_the_sweep_finds_the_best_rate_on_either_side(best):
    assert best_rate(lambda rate: abs(math.log(rate / best)), 1) == best


def test_a_rate_that_diverges_is_not_the_best():
    assert best_rate(lambda rate: math.nan if rate >= 1 else abs(rate - 0.5), 1) == 0.5


def falling(seconds):
    return RunResult(seconds, 1, 1, 10 - math.log2(seconds))


@pytest.mark.parametrize("seconds", [3, 11, 16, 20, 100])
def test_the_time_to_a_loss_lies_between_two_whole_runs(seconds):
    assert seconds_to_reach(falling(seconds).valid_loss, falling, 16) == pytest.approx(seconds)


def test_no_time_is_claimed_beyond_the_runs_that_were_made():
    assert seconds_to_reach(falling(500).valid_loss, falling, 16) is None
    assert seconds_to_reach(falling(1).valid_loss, falling, 16) == 2


def test_only_mlx_lm_has_its_rate_swept(tmp_path, monkeypatch):
    def train(self, trainer, rate, seed, seconds):
        return RunResult(seconds, 1, 1, abs(math.log(rate / 0.25)) / 4 - math.log(seconds))

    monkeypatch.setattr(Race, "train", train)
    result = Race(tiny_settings("any", learning_rate=1), tmp_path, 16).result(seeds=1)
    assert result["learning_rates"] == {"ours": 1, "stock": 0.25}
    assert result["ratio"] == pytest.approx(4**0.25)


@pytest.fixture
def chat_rows(tmp_path):
    chats = {
        chat: {"content": [{"message": f"a kayak, town{chat}{turn} "} for turn in range(5)]}
        for chat in range(6)
    }
    (tmp_path / topical_chat.FILE).write_bytes(gzip.compress(json.dumps(chats).encode()))
    write_unshared(tmp_path / "rows", tmp_path)
    return tmp_path / "rows"


def test_unshared_rows_repeat_no_message_and_keep_validation_chats_apart(chat_rows):
    train, valid = (
        [message["content"] for row in read_rows(chat_rows / name) for message in row.record["messages"]]
        for name in ("train.jsonl", "valid.jsonl")
    )
    assert (len(set(train)), len(set(valid))) == (len(train), len(valid)) == (12, 6)
    assert not {text[:-1] for text in train} & {text[:-1] for text in valid}


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(PagefaultError, match=topical_chat.FILE):
        write_unshared(tmp_path / "rows", tmp_path)


@pytest.mark.parametrize("trainer", ["ours", "stock"])
def test_a_trainer_runs_for_its_time_and_a_finished_run_is_kept(trainer, tiny_model, chat_rows, monkeypatch):
    monkeypatch.setenv("MLX_DISABLE_COMPILE", "1")  # The stock step's kernels take minutes to build on Linux.
    started = []
    race = Race(tiny_settings(tiny_model, windows_per_step=2), chat_rows, 1, True, started.append)
    idle, trained = (race.train(trainer, rate, 0, 1) for rate in (1e-9, 3e-3))
    assert trained.seconds >= 1 and trained.examples >= trained.steps > 1
    assert trained.valid_loss < idle.valid_loss - 0.5
    assert race.train(trainer, 3e-3, 0, 1) == trained and len(started) == 2
