"""Protects clinical AI from text planted in patient records.

These six names are the library. Every module in the package is internal.
"""

from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.spans import Span
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.resolution import Resolution
from chartsieve.sieve import AsyncSieve, Sieve

__all__ = ["AsyncSieve", "ChartsieveError", "Resolution", "Scan", "Sieve", "Span"]
