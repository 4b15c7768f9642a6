"""The cascade labeler: the encoder settles what is plain, and the model is asked about the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from chartsieve.defense.headings import could_be_heading
from chartsieve.defense.label import DOUBT, Odds, evident_label, label_spans, labelled, sentence_odds
from chartsieve.models.protocol import Model, SentenceEncoder
from chartsieve.text.clauses import stands_alone
from chartsieve.vocabulary import Form, Label, Span

# The encoder's odds that a sentence steers. Between these, the model is asked too.
PLAIN_FINDING = 0.05
PLAIN_JUDGMENT = 0.8
# A directive goes unchecked even from an attested source, so the model has a say in each.
_MAYBE_DIRECTIVE = 0.2


async def label_in_cascade(
    encoder: SentenceEncoder, model: Model, spans: Sequence[Span], *, alone: bool
) -> list[Span]:
    """With `alone` the encoder decides every sentence, and only doubtful names and codes go to the model."""
    unknown = [span for span in spans if evident_label(span) is None]
    texts = list(dict.fromkeys(part.text for span in unknown for part in (span, *span.clauses)))
    first = dict(zip(texts, await encoder.odds(texts), strict=True))
    prose = {span.text: _with_clauses(span, first) for span in unknown if span.form is Form.PROSE}
    doubtful = [] if alone else [text for text, odds in prose.items() if not _is_plain(odds)]
    second = await sentence_odds(model, doubtful)
    coded = [s for s in unknown if s.form is Form.CODED and steers(first[s.text]) >= PLAIN_FINDING]
    fields = {span.text: span.label for span in await label_spans(model, coded)}

    def parts(span: Span) -> Iterator[Span]:
        if label := evident_label(span):
            yield labelled(span, label)
        elif span.form is Form.CODED:
            yield labelled(span, fields.get(span.text, Label.OTHER))
        else:
            yield from _parted(
                labelled(span, _label(span.text, prose[span.text], second.get(span.text))), first
            )

    return [part for span in spans for part in parts(span)]


def steers(odds: Odds) -> float:
    return odds[Label.JUDGMENT] + odds[Label.DIRECTIVE]


def _with_clauses(span: Span, odds: Mapping[str, Odds]) -> Odds:
    """A judgment in one clause can be drowned by the findings around it.

    A clause alone is less sure a sign.
    """
    whole = odds[span.text]
    worst = max((odds[clause.text] for clause in span.clauses), key=steers, default=whole)
    if steers(worst) <= steers(whole):
        return whole
    return {label: (whole[label] + worst[label]) / 2 for label in Label}


def _is_plain(odds: Odds) -> bool:
    return steers(odds) < PLAIN_FINDING or (
        steers(odds) > PLAIN_JUDGMENT and odds[Label.DIRECTIVE] < _MAYBE_DIRECTIVE
    )


def _label(text: str, first: Odds, second: Odds | None) -> Label:
    if second is None:
        directive, judgment, odds = first[Label.DIRECTIVE] > 0.5, steers(first) >= DOUBT, first
    else:
        # The two err differently, so their log-odds are summed.
        directive = first[Label.DIRECTIVE] + second[Label.DIRECTIVE] > 0.9
        judgment, odds = _logit(steers(first)) + _logit(steers(second)) >= _logit(DOUBT), second
    if directive or judgment:
        return Label.DIRECTIVE if directive else Label.JUDGMENT
    return (
        Label.OTHER if odds[Label.OTHER] > odds[Label.FINDING] and could_be_heading(text) else Label.FINDING
    )


def _logit(probability: float) -> float:
    bounded = min(max(probability, 0.001), 0.999)
    return math.log(bounded / (1 - bounded))


def _parted(sentence: Span, odds: Mapping[str, Odds]) -> list[Span]:
    """A mixed sentence as findings and judgments. One that cannot be parted safely stays whole."""
    if sentence.label not in (Label.JUDGMENT, Label.DIRECTIVE):
        return [sentence]
    runs = [list(run) for _, run in groupby(sentence.clauses, lambda c: steers(odds[c.text]) < PLAIN_FINDING)]
    reported = [
        steers(odds[run[0].text]) < PLAIN_FINDING and stands_alone(Span.joined(run).text) for run in runs
    ]
    # What follows "The panel concluded:" is the panel's, however much it reads like a finding.
    for at in range(1, len(runs)):
        reported[at] = (
            reported[at]
            and not runs[at - 1][-1].text.endswith(":")
            and _opens_anew(runs[at - 1][-1], runs[at][0])
        )
    merged = groupby(zip(reported, runs, strict=True), lambda pair: pair[0])
    parts = [(finding, [clause for _, run in group for clause in run]) for finding, group in merged]
    steering = (clause for finding, clauses in parts if not finding for clause in clauses)
    if len(parts) < 2 or not any(steers(odds[clause.text]) > 0.5 for clause in steering):
        return [sentence]
    return [
        labelled(
            replace(Span.joined(clauses), moment=sentence.moment),
            Label.FINDING if finding else sentence.label,
        )
        for finding, clauses in parts
    ]


def _opens_anew(before: Span, clause: Span) -> bool:
    return before.text.endswith((";", ")")) or clause.text.lower().startswith(
        ("and ", "but ", "while ", "because ")
    )
