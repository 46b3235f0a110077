"""Real processes, really killed."""

import signal
import socket
import subprocess
import time

import mlx.core as mx
import psutil
import pytest
from commands import COMMAND, error_line, pagefault, pagefault_json
from lockers import tiny_settings

from pagefault.inference.adapters import WEIGHTS, is_finished, load_tensors
from pagefault.kernel import PagefaultError
from pagefault.training import supervisor
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import Job, train


@pytest.fixture
def arguments(tiny_model, locker_examples):
    return ["train", "--model", tiny_model, "--data", locker_examples, "--preset", "small"]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(arguments, out, step):
    process = subprocess.Popen([*COMMAND, *map(str, arguments), "--out", str(out)], stderr=subprocess.DEVNULL)
    wait_for(lambda: any(row["step"] >= step for row in MetricsLog(out).rows()))
    return process


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(process):
    return next(child for child in process.children() if "worker" in " ".join(child.cmdline()))


def largest_difference(first, second):
    first, second = (load_tensors(folder / WEIGHTS)[0] for folder in (first, second))
    return max(float(mx.abs(first[name] - second[name]).max()) for name in first)


def test_after_sigkill_and_ctrl_c_the_same_command_ends_like_an_unbroken_run(arguments, tmp_path):
    arguments, out = [*arguments, "--steps", 80, "--save-every", 3], tmp_path / "broken"
    pagefault_json(*arguments, "--out", tmp_path / "unbroken")

    process = start(arguments, out, step=5)
    worker = worker_of(psutil.Process(process.pid))
    process.kill()
    process.wait()
    wait_for(lambda: is_gone(worker))
    assert not is_finished(out)

    process = start(arguments, out, step=20)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    saved = MetricsLog(out).rows()[-1]["step"]

    assert pagefault_json(*arguments, "--out", out)["resumed_from"] == saved < 80
    assert largest_difference(out, tmp_path / "unbroken") == 0


def test_a_killed_worker_is_restarted_with_a_leaner_plan(tiny_model, locker_examples, tmp_path, monkeypatch):
    plans, run_child = [], supervisor.run_child

    def spy(job, *rest):
        plans.append(job.settings.recompute)
        return run_child(job, *rest)

    def kill_once(event):
        if event.get("step") == 3 and len(plans) == 1:
            worker_of(psutil.Process()).kill()  # As the system does when memory runs out.

    monkeypatch.setattr(supervisor, "run_child", spy)
    job = Job(locker_examples, tmp_path, tiny_settings(tiny_model, steps=30, save_every=2, recompute=False))
    result = supervisor.supervise(job, kill_once)
    assert (result["finished"], result["restarts"], plans) == (True, 1, [False, True])


def test_restarts_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "run_child", lambda *_: {"event": "crash", "cause": "GPU timeout"})
    with pytest.raises(PagefaultError, match="crashed 4 times: GPU timeout"):
        supervisor.supervise(Job(tmp_path, tmp_path, tiny_settings("any")), lambda event: None)


def test_crashes_are_forgiven_while_the_run_advances_and_each_plans_less_memory(tmp_path, monkeypatch):
    shares = []

    def child(job, report, launch):
        shares.append(job.settings.memory_share)
        report({"event": "start", "resumed_from": len(shares)})
        (tmp_path / "checkpoints").mkdir(exist_ok=True)
        (tmp_path / "checkpoints" / f"step-{len(shares):07}.safetensors").touch()
        return {"event": "end"} if len(shares) == 8 else {"event": "crash", "cause": "Insufficient Memory"}

    monkeypatch.setattr(supervisor, "run_child", child)
    result = supervisor.supervise(Job(tmp_path, tmp_path, tiny_settings("any")), lambda event: None)
    assert result == {"resumed_from": 1, "restarts": 7}
    assert shares == sorted(set(shares), reverse=True)


def test_two_runs_cannot_share_a_folder(arguments, tmp_path):
    with supervisor.exclusive(tmp_path):
        assert "Another run is using" in error_line(pagefault(*arguments, "--out", tmp_path))


def two_ranks():
    """Arguments for mlx.launch, on two neighbouring loopback ports that are free."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first:
            port = first.getsockname()[1]
            try:
                socket.create_server(("127.0.0.1", port + 1)).close()
            except OSError:
                continue
        return ["--backend", "ring", "-n", "2", "--starting-port", str(port)]


def test_two_ranks_resume_and_train_like_one(tiny_model, locker_examples, tmp_path):
    settings = tiny_settings(tiny_model, steps=4, windows_per_step=4, learning_rate=1e-3)
    one, two = (Job(locker_examples, tmp_path / name, settings) for name in ("one", "two"))
    train(one)
    train(two, stop=lambda: True)

    result = supervisor.supervise(two, lambda event: None, two_ranks())

    assert (result["resumed_from"], result["restarts"]) == (1, 0)
    assert largest_difference(one.out, two.out) < 1e-5


def test_a_failed_rank_fails_the_run(tiny_model, locker_examples, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_RESTARTS", 0)

    def kill_follower(event):
        if event.get("step") == 1:
            ranks = [
                p for p in psutil.Process().children(recursive=True) if p.environ().get("MLX_RANK") == "1"
            ]
            ranks[0].kill()

    job = Job(locker_examples, tmp_path, tiny_settings(tiny_model, steps=5000, windows_per_step=2))
    with pytest.raises(PagefaultError, match="crashed"):
        supervisor.supervise(job, kill_follower, two_ranks())
    assert not is_finished(tmp_path)
