"""`pagefault doctor --self-test`: the code that a Mac runs, against the plain computation on the CPU."""

from .report import Result, describe_machine, run_checks

__all__ = ["Result", "describe_machine", "run_checks"]
