import os
from pathlib import Path

import pytest

# An M5 multiplies float32 at reduced precision unless told not to, and many tests compare at full precision.
os.environ["MLX_ENABLE_TF32"] = "0"
if "PYTEST_XDIST_WORKER" in os.environ:  # Each has a core.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pagefault.inference  # noqa: F401  (It must set MLX up before any test imports MLX.)


@pytest.fixture(autouse=True)
def pagefault_home(tmp_path, monkeypatch):
    """Keep every test out of the user's own folder."""
    monkeypatch.setenv("PAGEFAULT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def public_data(variable):
    path = os.environ.get(variable)
    if not path or not Path(path).is_file():
        pytest.skip(f"set {variable} to a local copy of the data to run this test")
    return Path(path)


@pytest.fixture(scope="session")
def locomo_path():
    return public_data("PAGEFAULT_LOCOMO")


@pytest.fixture(scope="session")
def errata_path():
    return public_data("PAGEFAULT_LOCOMO_ERRATA")


@pytest.fixture(scope="session")
def longmemeval_path():
    return public_data("PAGEFAULT_LONGMEMEVAL")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a 4-bit model with Llama 3.1's features and random weights."""
    from tiny import save_model

    return save_model(tmp_path_factory.mktemp("models") / "llama")


@pytest.fixture(scope="session")
def locker_examples(tmp_path_factory):
    from lockers import write_examples

    return write_examples(tmp_path_factory.mktemp("lockers"))


@pytest.fixture(scope="session")
def tiny_adapter(tiny_model, tmp_path_factory):
    """An adapter that answers about the gym locker and faults on the pool locker. Copy it to change it."""
    from lockers import tiny_settings, write_examples

    from pagefault.training.run import Job, train

    out = tmp_path_factory.mktemp("adapter")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAGEFAULT_HOME", str(tmp_path_factory.mktemp("home")))
        data = write_examples(tmp_path_factory.mktemp("data"), windows=160)
        train(Job(data, out, tiny_settings(tiny_model, learning_rate=5e-3)))
    return out
