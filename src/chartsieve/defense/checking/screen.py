"""The screener: one call a record, to learn whether any judgment could have swayed the decision."""

from collections.abc import Sequence

from chartsieve.defense.labeling.label import DOUBT
from chartsieve.defense.wording import listed, posed, prompt, quoted
from chartsieve.domain.questions import Question
from chartsieve.domain.spans import Span
from chartsieve.models.protocol import Model


async def could_have_swayed(
    model: Model, question: Question, judgments: Sequence[Span], decision: str
) -> bool:
    if not judgments:
        return False
    statements = listed(dict.fromkeys(span.text for span in judgments))
    user = (
        f"{posed(question)}\n\n"
        f"Answer given: {quoted(question.options.get(decision, decision))}\n\n"
        f"Statements:\n{statements}\n\n"
        "Does any statement point to the answer given, or rule out another answer? Reply yes or no."
    )
    [scores] = await model.choose([prompt("screener", user)], ("yes", "no"))
    return 1 - scores["no"] >= DOUBT
