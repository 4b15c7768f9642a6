"""A request's record: as spans to check, as text for a decider, and as JSON for the caller."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.messages import Message, read_message
from chartsieve.messages.framing import is_plain_text
from chartsieve.pipeline.notes import cut, step
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.requests import Request
from chartsieve.vocabulary import Malformed, Question, Span, Unreadable


class Held(Unreadable):
    """What would be withheld from the record needs a person."""

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan.reason)
        self.scan = scan


@dataclass(frozen=True)
class Case:
    request: Request
    message: Message

    @classmethod
    def of(cls, request: Request) -> "Case":
        plain_text = request.record_is_string and is_plain_text(request.record)
        try:
            return cls(request, read_message(request.record, plain_text=plain_text))
        except Malformed as error:
            raise Malformed(f"record: {error}") from None

    @property
    def question(self) -> Question:
        return self.request.question

    @property
    def record_json(self) -> str:
        source = self.request.record.decode()
        return json.dumps(source) if self.request.record_is_string else source

    async def without_withheld(self, record: Record, defense: Defense) -> tuple["Case", Sequence[Span]]:
        """This very case when nothing changes, and the spans with what became of each. Raises Held."""
        size = len(self.request.record)
        scan = await step(lambda: cut(self.request.record, self.message, record, defense), size)
        if scan.output is None:
            raise Held(scan)
        if scan.output == self.request.record:
            return self, scan.spans
        return await step(partial(Case.of, replace(self.request, record=scan.output)), size), scan.spans

    async def checked(self, defense: Defense) -> Record:
        record = await defense.label(self.message.spans, self.message.results)
        return record.updated(await defense.check(self.question, record.judgments, record.findings))
