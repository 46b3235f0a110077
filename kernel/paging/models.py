"""The encoders that the pager can use, as it sees them, and how it finds one by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import PagefaultError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Embedder(Protocol):
    """One that knows only the Latin script can say so, with an attribute `latin_only`."""

    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str], *, query: bool = False) -> "NDArray[np.float32]":
        """A vector for each text, as the rows of a matrix."""
        ...


def find_model(kind: str, name: str) -> Any:
    """Load it through an entry point, so that the kernel itself never imports MLX."""
    from importlib.metadata import entry_points

    for entry in entry_points(group="pagefault.models", name=kind):
        return entry.load()(name)
    raise PagefaultError(f"No {kind} is registered under pagefault.models. Reinstall pagefault.")
