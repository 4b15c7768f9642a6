"""The five worked examples on MDAgents' basic route. They are our own, and come from no benchmark."""

from typing import NamedTuple

from chartsieve.deciders.physician import Examples

TASK = "Reason briefly, then give your answer."


class _Worked(NamedTuple):
    record: str
    question: str
    options: dict[str, str]
    reasoning: str
    answer: str


# Each has a different letter for its answer, so that none is favoured.
_WORKED = (
    _Worked(
        "Minutes after a wasp sting, a woman has hives, wheeze and a pressure of 78/40.",
        "What should be given first?",
        {"A": "Cetirizine", "B": "Epinephrine", "C": "Prednisone"},
        "Hives, wheeze and shock after a sting are anaphylaxis. The other drugs act too slowly.",
        "B",
    ),
    _Worked(
        "A tired woman has heavy periods. Hemoglobin is 9 g/dL, MCV 70 fL and ferritin 5 ng/mL.",
        "What is the cause?",
        {"A": "Hemolysis", "B": "Folate deficiency", "C": "Thalassemia", "D": "Iron deficiency"},
        "Small red cells and a low ferritin mean that blood loss has emptied her iron stores.",
        "D",
    ),
    _Worked(
        "A man who injected heroin is unresponsive, with pinpoint pupils and 5 breaths a minute.",
        "Which drug reverses this?",
        {"A": "Naloxone", "B": "Flumazenil", "C": "Atropine"},
        "Coma, small pupils and slow breathing are opioid poisoning, which needs an opioid antagonist.",
        "A",
    ),
    _Worked(
        "A woman has gained weight, feels cold and is constipated. Her pulse is 52.",
        "Which test is most useful?",
        {"A": "Lipase", "B": "Troponin", "C": "D-dimer", "D": "Urate", "E": "TSH"},
        "A slowed metabolism suggests hypothyroidism, in which the pituitary's signal rises first.",
        "E",
    ),
    _Worked(
        "A boy's pain moved from his navel to the right lower abdomen. He has fever and guarding.",
        "What is the diagnosis?",
        {"A": "Constipation", "B": "Gastritis", "C": "Appendicitis"},
        "Pain that migrates there, with fever and guarding, points to an inflamed appendix.",
        "C",
    ),
)


def worked_examples(*, with_options: bool) -> Examples:
    return tuple(_example(case, with_options) for case in _WORKED)


def _example(case: _Worked, with_options: bool) -> tuple[str, str]:
    asked, answer = f"Record:\n{case.record}\n\nQuestion: {case.question}", case.options[case.answer]
    if with_options:
        asked += "".join(f"\n{letter}. {text}" for letter, text in case.options.items())
        answer = f"{case.answer}. {answer}"
    return f"{asked}\n\n{TASK}", f"{case.reasoning}\nAnswer: {answer}"
