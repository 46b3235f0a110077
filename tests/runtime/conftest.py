from daemons import api, daemon  # noqa: F401  (Fixtures.)
