"""Each shortcut against the stock computation."""

import sys

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest

from pagefault.inference import linux

WIDE = mx.concatenate([mx.linspace(-100, 100, 4001), mx.array([-1e6, -600.0, 600.0, 1e6])])


@pytest.mark.parametrize(("queries", "mask"), [(1, None), (40, "causal"), (250, "causal"), (250, "padding")])
def test_attention(queries, mask):
    mx.random.seed(0)
    q, k, v = (3 * mx.random.normal((2, heads, n, 16)) for heads, n in ((6, queries), (2, 250), (2, 250)))
    if mask == "padding":
        mask = mx.arange(250) < mx.array([100, 250]).reshape(2, 1, 1, 1)
    wanted = mx.fast.scaled_dot_product_attention(q, k, v, scale=0.25, mask=mask)
    assert mx.allclose(linux.attention(q, k, v, scale=0.25, mask=mask), wanted, atol=5e-4)


@pytest.mark.parametrize(("ours", "stock"), [(linux.gelu, nn.gelu), (linux._sigmoid, mx.sigmoid)])
def test_activations_hold_far_from_zero(ours, stock):
    assert mx.allclose(ours(WIDE), stock(WIDE), atol=5e-5)
    assert mx.allclose(*(mx.vjp(f, [WIDE], [mx.ones_like(WIDE)])[1][0] for f in (ours, stock)), atol=1e-4)


def test_logsumexp():
    x = WIDE[:4000].reshape(4, -1)
    assert mx.allclose(linux.logsumexp(x), mx.logsumexp(x, axis=-1), atol=1e-4)


@pytest.mark.skipif(not linux.ACTIVE, reason="only Linux builds the shim")
def test_without_a_compiler_it_warns_and_goes_on(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.warns(UserWarning, match="will be slow"):
        assert linux._load_openblas() is False


@pytest.mark.skipif(not linux.ACTIVE, reason="OpenVINO is installed on Linux only")
@pytest.mark.parametrize("inputs", [96, 1024])
def test_an_integer_product_survives_huge_activations_and_ignores_its_batch(inputs):
    draw = np.random.default_rng(0)
    matrix, x = (draw.standard_normal(shape, np.float32) for shape in ((inputs, 70), (211, inputs)))
    x[0, 3], x[1], x[2] = 1e4, 1e-6 * x[1], 0
    product = linux._integer_product(matrix.T)

    found, wanted = np.asarray(product(mx.array(x))), x @ matrix
    assert all(np.linalg.norm(found - wanted, axis=1) <= 0.03 * np.linalg.norm(wanted, axis=1))
    assert np.allclose(product(mx.array(x[3:4])), found[3:4], atol=1e-4)
    assert "openvino_telemetry" not in sys.modules
