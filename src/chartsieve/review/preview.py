"""What subscribers will have after a reviewer's choice, to be shown before it is published."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from chartsieve.domain.spans import Form
from chartsieve.review.decisions import Choice, SpanAt
from chartsieve.review.release import StoredNote, leaves_a_placeholder, revision_for
from chartsieve.text.passage import Passage


@dataclass(frozen=True)
class Preview:
    passages: Sequence[Passage] = ()  # They are read back from the copy. A placeholder has none.
    restored: Sequence[int] = ()  # These are the spans' numbers.
    newly_withheld: Sequence[int] = ()
    still_withheld: Sequence[int] = ()
    is_placeholder: bool = False

    @property
    def in_words(self) -> str:
        groups = {
            "Restored": self.restored,
            "Newly withheld": self.newly_withheld,
            "Still withheld": self.still_withheld,
        }
        told = (
            f"{name}: span {', '.join(map(str, numbers))}." for name, numbers in groups.items() if numbers
        )
        return " ".join(told) or "No visible text is withheld."


def preview_of(choice: Choice, note: StoredNote) -> Preview:
    if leaves_a_placeholder(choice, note.subject):
        return Preview(is_placeholder=True)
    revision = revision_for(choice, note)
    passages = note.message.passages_of(revision.copy)
    return Preview(
        [passage for passage in passages if passage.form is not Form.HIDDEN and passage.text.strip()],
        restored=_numbers(note, note.withheld - revision.withheld),
        newly_withheld=_numbers(note, revision.withheld - note.withheld),
        still_withheld=_numbers(note, revision.withheld & note.withheld),
    )


def _numbers(note: StoredNote, spans: Iterable[SpanAt]) -> list[int]:
    return sorted(note.numbers[at] for at in spans if at.form is not Form.HIDDEN)
