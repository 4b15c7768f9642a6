"""The only exceptions that reach a calling program: ours, with nothing behind them that holds a record."""

from collections.abc import Callable
from typing import TypeVar

from chartsieve.domain.errors import ChartsieveError
from chartsieve.logs import describe

T = TypeVar("T")


def safe_error(error: Exception) -> ChartsieveError:
    """A new exception, because the old one's context and traceback may hold note text.

    Raise it outside the `except` block, or Python will chain the old one to it after all.
    """
    if isinstance(error, ChartsieveError):
        return ChartsieveError(str(error))
    if isinstance(error, OSError) and error.strerror:
        return ChartsieveError(f"{error.filename or 'input or output'}: {error.strerror}")
    return ChartsieveError(f"internal error: {describe(error)}")


def safely(work: Callable[[], T]) -> T:
    try:
        return work()
    except Exception as error:
        failure = safe_error(error)
    raise failure


def wrong_type(argument: str, wanted: str, value: object) -> ChartsieveError:
    return ChartsieveError(f"{argument}: give {wanted}, not {type(value).__name__}")
