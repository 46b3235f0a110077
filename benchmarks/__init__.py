"""What `pagefault bench` runs."""

from .. import inference  # noqa: F401  (It must set MLX up before anything here imports MLX.)
