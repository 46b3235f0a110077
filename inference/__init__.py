"""Running models: loading, adapters, generation and embeddings."""

import os

# Said to stop macOS's GPU watchdog from killing long steps while the display is on.
os.environ.setdefault("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1")

from . import linux as linux  # First, because it must choose the BLAS before MLX is imported.
