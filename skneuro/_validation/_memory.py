"""Refuse work that cannot fit in memory, before any of it is done."""

import psutil


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise a MemoryError that gives the size and the `remedy`."""
    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, but this machine has {total / 1e9:.1f} "
            f"GB. {remedy}"
        )
