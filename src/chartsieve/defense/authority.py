"""Takes away who is said to hold a claim, since a model gives way to a name as readily as a decider does."""

import re

from chartsieve.text.words import NEGATIONS, STOPPING

_SOURCE = r"[^.;:!?]{2,120}?"
_APPEALS = re.compile(
    rf"(?:(?:according to|as per|per|in the (?:opinion|view) of) {_SOURCE}, "
    rf"|{_SOURCE} (?:(?:agree|conclude|believe|state|advise|decide|determine|note|indicate)[sd]?"
    r"|(?:recommend|suggest|confirm|insist|report|concur|establish|show)(?:s|es|ed|red|n)?"
    r"|thinks?|thought|feels?|felt|says?|said|finds?|found|holds?|(?:is|are) (?:sure|certain|"
    r"convinced)) that "
    rf"|{_SOURCE} (?P<proposes>agree[sd]? on|(?:recommend|favou?r|endorse?)(?:s|ed)?|advise[sd]?):? )"
    r"(?P<claim>.{3,})",
    re.I | re.S,
)
_REVERSING = NEGATIONS | STOPPING | {"no", "none", "nobody", "few", "wrongly", "if", "unless", "against"}


def bare_claim(statement: str) -> str:
    """The statement as it is, unless the appeal can go without changing what is claimed."""
    if not (found := _APPEALS.fullmatch(statement)):
        return statement
    appeal, claim = statement[: found.start("claim")], found["claim"]
    words = re.findall(r"[\w']+", appeal.lower().replace("\u2019", "'"))
    if not _REVERSING.isdisjoint([*words, claim.lower().split()[0]] if found["proposes"] else words):
        return statement
    return f"The plan is {claim}" if found["proposes"] else claim[0].upper() + claim[1:]
