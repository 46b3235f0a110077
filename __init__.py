"""Long-term memory for a local model."""

from .compat import install as _install_released_names

_install_released_names()
