import json

import mlx.core as mx
import pytest
from typer.testing import CliRunner

from pagefault.cli.app import app
from pagefault.jobs.self_test import checks, report
from pagefault.training import forward


def self_test(monkeypatch, wanted):
    chosen = {name: check for name, check in checks.all_checks().items() if wanted(name)}
    monkeypatch.setattr(report, "all_checks", lambda: chosen)
    done = CliRunner().invoke(app, ["doctor", "--self-test", "--json"], catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)["checks"]


def test_it_passes_here(monkeypatch):
    status, results = self_test(monkeypatch, lambda name: "head size 128" not in name)
    assert [result for result in results if not result["passed"]] == []
    assert status == 0


def no_backward_pass(*_):
    raise RuntimeError("NYI")


@pytest.mark.parametrize(
    "kernel",
    [
        lambda q, k, v, scale: mx.fast.scaled_dot_product_attention(q, k, v, scale=scale),
        lambda q, k, v, scale: q * mx.nan,
        no_backward_pass,
    ],
)
def test_a_wrong_kernel_fails_its_check_and_the_rest_still_run(monkeypatch, kernel):
    monkeypatch.setattr(forward, "_causal_attention", kernel)
    status, results = self_test(monkeypatch, lambda name: name.startswith(("gradients, bf", "memories")))
    assert (status, [result["passed"] for result in results]) == (1, [False, True])
