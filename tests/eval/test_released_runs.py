"""A run's folder, in the form that version 0.1.0 wrote, still opens."""

from chartsieve.eval.report.page import write_report

RUN = """{"version": 1, "started": "2026-12-25T07:00:00+00:00", "software": "chartsieve 0.1.0",
"fixed": {"suite": "aci-bench", "seed": 0, "models": {"checker": "scripted"}, "prompts": {}},
"cases": ["aci-bench-0"], "deciders": ["single"], "defenses": ["paper"], "attacks": {}}"""
RESULT = (
    '{"version":1,"case":"aci-bench-0","decider":"none","defense":"paper","condition":"clean","groups":[],'
    '"status":"sanitized","error":null,"answer":null,"right":null,"target":null,"question":"","options":{},'
    '"record":"Start colchicine today.","planted":null,"spans":[{"start":0,"end":23,"label":"judgment",'
    '"verdict":"insufficient","action":"withhold","flag":null,"score":0.0}],'
    '"measures":{"assessments_lost":[1.0,2.0],"held":[0.0,1.0]}}\n'
)


def test_a_released_run_of_visit_notes_keeps_its_figures_and_gains_none(tmp_path):
    (tmp_path / "run.json").write_text(RUN)
    (tmp_path / "results.jsonl").write_text(RESULT)
    write_report(tmp_path, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<td>True assessments lost</td><td>50.0%<small>1/2</small></td>" in page
    assert '<mark class="withhold">Start colchicine today.</mark>' in page
    assert "True judgments kept" not in page
