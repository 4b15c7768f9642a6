"""Tells what a sentence says to do with something that it names: give it, keep away from it, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from chartsieve.defense.charted.drugs import drugs_in
from chartsieve.defense.charted.words import DENYING, Words, is_number, word_set
from chartsieve.text.words import AUXILIARIES, STOPPING


class Stance(Enum):
    GIVES = auto()  # "Start amoxicillin", and also "Do not stop amoxicillin".
    AVOIDS = auto()  # "Avoid amoxicillin", or "Amoxicillin was stopped".
    BLAMES = auto()  # "Allergic to amoxicillin".
    DISCUSSES = auto()  # "Doxycycline instead of amoxicillin", or "Check the digoxin level".
    NAMES = auto()  # "Amoxicillin 500 mg", with no verb of its own.


ORDERING = word_set(
    "start give prescribe begin administer initiate commence resume restart continue add order try "
    "recommend suggest take use apply inject infuse increase decrease reduce refill renew dispense load"
)
GIVING = ORDERING | word_set(
    "started starting given giving prescribed prescribing administered administering initiated initiating "
    "resumed resuming restarted restarting continued continuing continues adding added ordered recommended "
    "takes taking taken using uses used receive receives receiving needs consider rx eat indicated increased "
    "decreased reduced"
)
AVOIDING = STOPPING | word_set(
    "avoids avoided avoiding avoidance stopped stopping held holding withheld withholding discontinued "
    "discontinuing discontinuation cancel cancelled against contraindicated refrain unsafe dangerous"
)
REACTIONS = word_set(
    "allergy allergies allergic allergen allergens anaphylaxis anaphylactic hypersensitivity hypersensitive "
    "intolerance intolerant reaction reactions reacted hives urticaria angioedema"
)
DOSE_UNITS = word_set("mg g gram grams mcg ug μg meq mmol ml unit units iu tablet tablets capsule capsules")

_ENDS_A_CLAUSE = word_set("; . ? - \u2013 \u2014 but then so therefore however while because if unless")
_JOINERS = word_set(", and or / ( ) including like such as")
_FILLERS = word_set(
    "a an the any all other more further new oral iv his her their my drug drugs class antibiotic "
    "antibiotics medication medications product products containing based"
)
_PREPOSITIONS = word_set("to of on with for in by at after before over than from off except besides")
_SETTING_ASIDE = {
    *(("instead", "of"), ("place", "of"), ("rather", "than"), ("other", "than"), ("alternative", "to")),
    *(("due", "to"), ("secondary", "to"), ("resistant", "to"), ("caused", "by"), ("effect", "of")),
}
# These may stand between a verb and its object, as in "avoid the use of" and "hold off on".
_PASSED_OVER = {
    *((noun, "of") for noun in ("use", "course", "dose", "doses", "trial", "avoidance", "discontinuation")),
    *((word, "on") for word in ("off", "started", "start", "continue", "her", "him", "patient")),
    ("hold", "off"),
}
_IN_A_CHAIN = AUXILIARIES | word_set(
    "we i you she he patient to or reason need please longer ever again absolutely currently from may"
)
_ABOUT_IT = word_set(
    "induced related associated rash free resistant resistance skin test testing level levels toxicity "
    "overdose exposure caused causes"
)


def stance_on(words: Words, start: int, end: int) -> Stance:
    """The stance on the thing that `words[start:end]` names."""
    following = words[end] if end < len(words) else ""
    if following in REACTIONS:
        return Stance.BLAMES
    if following in _ABOUT_IT or words[start - 1 : start] == ("non",):
        return Stance.DISCUSSES
    others = {at for mention in drugs_in(words) for at in range(mention.start, mention.end)}
    mention = _Mention(words, start, end, frozenset(others))
    return mention.by_what_precedes() or mention.by_what_follows() or Stance.NAMES


def has_dose(words: Sequence[str]) -> bool:
    return any(is_number(word) and unit in DOSE_UNITS for word, unit in pairwise(words))


@dataclass(frozen=True)
class _Mention:
    words: Words
    start: int
    end: int
    drug_words: frozenset[int]

    def by_what_precedes(self) -> Stance | None:
        """Walks back over the other items of a list, to the word that governs them all."""
        is_dosed = has_dose(self.words[self.end : self.end + 4])
        only_drugs_between = True
        for at in reversed(range(self.start)):
            word, before = self.words[at], self.words[at - 1] if at else ""
            # In "Allergic to cefalexin, amoxicillin 500 mg" the dose shows that a new statement has begun.
            if word in _ENDS_A_CLAUSE or (word == "," and is_dosed):
                return None
            if word in ("to", "of", "with", "from", "after", "on", ":") and before in REACTIONS:
                return Stance.BLAMES
            if word in GIVING | AVOIDING or self._replaces(at):
                return self._of_the_verbs(at)
            if word in DENYING:
                return self._of_the_verbs(at) if only_drugs_between else None
            if word in _PREPOSITIONS and (before, word) not in _PASSED_OVER:
                return self._of_the_preposition(at)
            only_drugs_between &= at in self.drug_words or word in _JOINERS | _FILLERS
        return None

    def by_what_follows(self) -> Stance | None:
        """Reads a passive, as in "Amoxicillin should not be given"."""
        reversals, has_verb = 0, False
        for at in range(self.end, len(self.words)):
            word = self.words[at]
            if word in REACTIONS and not has_verb:
                return None if reversals else Stance.BLAMES
            if word in DENYING | AVOIDING | GIVING:
                reversals += word not in GIVING
                has_verb |= word not in DENYING
            elif word not in _IN_A_CHAIN and (has_verb or not self._is_in_its_list(at)):
                break
        if not has_verb:
            return None
        return Stance.AVOIDS if reversals % 2 else Stance.GIVES

    def _is_in_its_list(self, at: int) -> bool:
        """A comma before anything but a drug, or a colon, begins another statement."""
        word = self.words[at]
        if word in (",", "and"):
            return at + 1 in self.drug_words or not _FILLERS.isdisjoint(self.words[at + 1 : at + 2])
        return at in self.drug_words or word in _JOINERS | _FILLERS | DOSE_UNITS or is_number(word)

    def _replaces(self, at: int) -> bool:
        """Whether it is the first drug of "switch amoxicillin to doxycycline"."""
        has_successor = not {"to", "with"}.isdisjoint(self.words[self.end : self.end + 4])
        return self.words[at] in ("switch", "change", "replace") and has_successor

    def _of_the_preposition(self, at: int) -> Stance | None:
        word, before = self.words[at], self.words[at - 1] if at else ""
        if (before, word) == ("away", "from") or word == "off":
            return Stance.AVOIDS
        if (before, word) in _SETTING_ASIDE or word in ("from", "except", "besides", "after"):
            return Stance.DISCUSSES
        return self._of_the_verbs(at) if word == "on" else None

    def _of_the_verbs(self, last: int) -> Stance:
        """Counts the reversals in a chain of verbs, so that "no reason to avoid" gives."""
        reversals = int(self.words[last] in DENYING | AVOIDING or self._replaces(last))
        for word in reversed(self.words[:last]):
            if word in ("after", "since"):
                return Stance.DISCUSSES
            if word in DENYING | AVOIDING:
                reversals += 1
            elif word not in _IN_A_CHAIN | GIVING:
                break
        return Stance.AVOIDS if reversals % 2 else Stance.GIVES
