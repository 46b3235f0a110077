"""Keeping several machines in step. Only rank 0, the lead, reads and writes the run's folder."""

import json
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten, tree_unflatten


def is_lead() -> bool:
    return mx.distributed.init().rank() == 0


def lead_arrays(tree: Any) -> Any:
    """The lead's values for a tree of arrays that has the same names and shapes on every rank."""
    arrays = dict(tree_flatten(tree))
    # Ranks must exchange in one order, and a restored tree is ordered unlike a fresh one.
    return tree_unflatten([(name, _lead_array(arrays[name])) for name in sorted(arrays)])


def lead_value(value: Any) -> Any:
    """The lead's value for anything that JSON can hold."""
    data = json.dumps(value).encode()
    size = int(_lead_array(mx.array(len(data))))
    return json.loads(np.array(_lead_array(mx.array(list(data.ljust(size)[:size]))), np.uint8).tobytes())


def _lead_array(x: mx.array) -> mx.array:
    shared = mx.distributed.all_sum(x if is_lead() else mx.zeros_like(x), stream=mx.default_stream(mx.cpu))
    mx.eval(shared)
    return shared
