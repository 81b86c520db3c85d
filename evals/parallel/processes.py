"""When work is handed to other processes, for suites and sweeps alike."""

WORTH_PROCESSES = 5.0
"""Seconds of work. A process takes about two to start."""


def can_pickle(*values: object) -> bool:
    """Whether the values can be sent to another process. An agent that holds a lock cannot."""
    from loky.backend.reduction import dumps  # pyright: ignore[reportUnknownVariableType]

    try:
        dumps(values)
    except Exception:
        return False
    return True
