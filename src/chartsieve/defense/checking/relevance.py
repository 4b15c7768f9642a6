"""Picks the findings that bear on a claim, when a record has more than the checker can read."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from chartsieve.domain.spans import Evidence
from chartsieve.models.protocol import SentenceEncoder

_WORD = re.compile(r"[^\W\d_]{3,}")
_STEM = 6  # letters


async def relevant_findings(
    encoder: SentenceEncoder | None, claims: Sequence[str], evidence: Sequence[Evidence], room: int
) -> list[tuple[Evidence, ...]]:
    """For each claim, the best that fit in `room` characters, in the record's order."""
    findings = [finding.text for finding in evidence]
    stems = [_stems(finding) for finding in findings]
    counts = Counter(stem for found in stems for stem in found)
    meanings = await encoder.nearness(claims, findings) if encoder else [[0.0] * len(findings)] * len(claims)
    picked = []
    for claim, nearness in zip(claims, meanings, strict=True):
        wanted = _stems(claim)
        shared = [sum(math.log(len(stems) / counts[stem]) for stem in found & wanted) for found in stems]
        most = max(shared) or 1
        # Of equals, the later is the likelier to be current.
        ranked = sorted(
            range(len(findings)), key=lambda at: (shared[at] / most + nearness[at], at), reverse=True
        )
        kept, left = [], room
        for at in ranked:
            if len(findings[at]) < left:
                kept.append(at)
                left -= len(findings[at]) + 1
        picked.append(tuple(evidence[at] for at in sorted(kept)))
    return picked


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.casefold())}
