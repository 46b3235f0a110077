"""Which models form memories, and from what."""

from mlx_lm.utils import get_total_parameters

from ..inference.generation import LocalModel
from ..inference.remote import RemoteModel
from ..kernel import Model

LEAST_PARAMETERS = 2e9  # The smallest model that was measured to do it well has 3 billion.


def why_not_forming(model: Model) -> str | None:
    """A sentence for the user. The size of a remote model is not known, so it is trusted."""
    if not isinstance(model, LocalModel):
        return None
    if (size := get_total_parameters(model.decoder.network)) >= LEAST_PARAMETERS:
        return None
    return (
        f"{model.name} forms no facts or summaries: it has {size / 1e6:,.0f} million parameters, and that "
        f"takes {LEAST_PARAMETERS / 1e9:g} billion. Your messages are remembered all the same."
    )


def listener(model: Model) -> str | None:
    """For `said_to`: a model that runs elsewhere is sent only what was said to it."""
    return model.name if isinstance(model, RemoteModel) else None
