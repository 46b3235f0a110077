"""Keeping several machines in step. Only rank 0, the lead, reads and writes the run's folder."""

import json
from typing import Any

import mlx.core as mx
from mlx.utils import tree_map


def is_lead() -> bool:
    return mx.distributed.init().rank() == 0


def lead_arrays(tree: Any) -> Any:
    """The lead's values for a tree of arrays that has the same shapes on every rank."""

    def share(x: mx.array) -> mx.array:
        shared = mx.distributed.all_sum(
            x if is_lead() else mx.zeros_like(x), stream=mx.default_stream(mx.cpu)
        )
        mx.eval(shared)  # One at a time, so that all ranks go in the same order.
        return shared

    return tree_map(share, tree)


def lead_value(value: Any) -> Any:
    """The lead's value for anything that JSON can hold."""
    data = json.dumps(value).encode()
    size = int(lead_arrays(mx.array(len(data))))
    return json.loads(bytes(lead_arrays(mx.array(list(data.ljust(size)[:size]))).tolist()))
