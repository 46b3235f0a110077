"""Running models: loading, adapters, generation and embeddings."""

from . import linux as linux  # First, because it must choose the BLAS before MLX is imported.
