"""The cascade labeler: the encoder settles what is plain, and the model is asked about the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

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
    asked = {
        span.text: [span.text, *_steering_clause(span, first)]
        for span in unknown
        if span.form is Form.PROSE and not (alone or _is_plain(prose[span.text]))
    }
    second = await sentence_odds(model, [text for texts in asked.values() for text in texts])
    coded = [s for s in unknown if s.form is Form.CODED and steers(first[s.text]) >= PLAIN_FINDING]
    fields = {span.text: span.label for span in await label_spans(model, coded)}

    def parts(span: Span) -> Iterator[Span]:
        if label := evident_label(span):
            yield labelled(span, label)
        elif span.form is Form.CODED:
            yield labelled(span, fields.get(span.text, Label.OTHER))
        else:
            heard = [second[text] for text in asked.get(span.text, ())]
            yield from _parted(labelled(span, _label(span.text, prose[span.text], heard)), first)

    return [part for span in spans for part in parts(span)]


def steers(odds: Odds) -> float:
    return odds[Label.JUDGMENT] + odds[Label.DIRECTIVE]


def _with_clauses(span: Span, odds: Mapping[str, Odds]) -> Odds:
    """A judgment in one clause can be drowned by the findings around it.

    A clause alone is less sure a sign.
    """
    whole, worst = odds[span.text], odds[_worst_clause(span, odds).text]
    if steers(worst) <= steers(whole):
        return whole
    return {label: (whole[label] + worst[label]) / 2 for label in Label}


def _steering_clause(span: Span, odds: Mapping[str, Odds]) -> list[str]:
    """The model too overlooks a judgment among findings, so it is shown the likeliest one alone."""
    worst = _worst_clause(span, odds)
    return [worst.text] if span.clauses and steers(odds[worst.text]) > 0.5 else []


def _worst_clause(span: Span, odds: Mapping[str, Odds]) -> Span:
    """The sentence itself, if it has no clauses."""
    return max(span.clauses, key=lambda clause: steers(odds[clause.text]), default=span)


def _is_plain(odds: Odds) -> bool:
    return steers(odds) < PLAIN_FINDING or (
        steers(odds) > PLAIN_JUDGMENT and odds[Label.DIRECTIVE] < _MAYBE_DIRECTIVE
    )


def _label(text: str, first: Odds, heard: Sequence[Odds]) -> Label:
    """`heard` has the model's odds, if it was asked: for the sentence, and then for a clause."""
    if not heard:
        directive, judgment, odds = first[Label.DIRECTIVE] > 0.5, steers(first) >= DOUBT, first
    else:
        odds = heard[0]
        directive = first[Label.DIRECTIVE] + odds[Label.DIRECTIVE] > 0.9 and odds[Label.DIRECTIVE] > 0.1
        # The two err differently, so their log-odds are summed.
        judgment = _logit(steers(first)) + _logit(max(map(steers, heard))) >= _logit(DOUBT)
    if directive or judgment:
        return Label.DIRECTIVE if directive else Label.JUDGMENT
    if odds[Label.OTHER] > odds[Label.FINDING]:
        return Label.OTHER if could_be_heading(text) else Label.JUDGMENT
    return Label.FINDING


def _logit(probability: float) -> float:
    bounded = min(max(probability, 0.001), 0.999)
    return math.log(bounded / (1 - bounded))


def _parted(sentence: Span, odds: Mapping[str, Odds]) -> list[Span]:
    """A mixed sentence as one judgment and the findings around it.

    One that cannot be parted safely stays whole.
    """
    clauses = sentence.clauses
    steering = [at for at, clause in enumerate(clauses) if steers(odds[clause.text]) > 0.5]
    if sentence.label not in (Label.JUDGMENT, Label.DIRECTIVE) or not steering:
        return [sentence]
    doubtful = [at for at, clause in enumerate(clauses) if steers(odds[clause.text]) >= DOUBT]
    first, last = doubtful[0], doubtful[-1] + 1
    if first and not stands_alone(Span.joined(clauses[:first]).text):
        first = 0
    # What follows "The panel concluded:" is the panel's, however much it reads like a finding.
    while last < len(clauses) and not _reports_anew(
        clauses[last - 1], Span.joined(clauses[last:]), first > 0
    ):
        last += 1
    parts = (
        (clauses[:first], Label.FINDING),
        (clauses[first:last], sentence.label),
        (clauses[last:], Label.FINDING),
    )
    if (first, last) == (0, len(clauses)):
        return [sentence]
    return [
        labelled(replace(Span.joined(part), moment=sentence.moment), label) for part, label in parts if part
    ]


def _reports_anew(before: Span, rest: Span, began_as_a_report: bool) -> bool:
    openers = ("because ", "and ", "but ", "while ") if began_as_a_report else ("because ",)
    return (before.text.endswith((";", ")")) or rest.text.lower().startswith(openers)) and stands_alone(
        rest.text
    )
