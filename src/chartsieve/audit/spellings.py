"""Finds how the archive spells a search term that was typed in another letter case."""

from chartsieve.audit.archive import Archive


def spellings_of(archive: Archive, term: str) -> list[str]:
    """The term alone if any event has it, since ids that differ only in case can be different patients'.

    The index compares case, so the others are found a letter at a time, which takes two seeks for each.
    """
    if _first_from(archive, term) == term:
        return [term]
    starts = [""]
    for letter in term:
        longer = (
            start + case for start in starts for case in dict.fromkeys((letter.lower(), letter.upper()))
        )
        starts = [start for start in longer if _first_from(archive, start).startswith(start)]
    return [start for start in starts if _first_from(archive, start) == start] or [term]


def _first_from(archive: Archive, start: str) -> str:
    [(term,)] = archive.db.execute("SELECT min(term) FROM terms WHERE term >= ?", (start,))
    return str(term or "")
