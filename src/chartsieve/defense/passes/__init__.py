"""The ways in which the model reads a claim after its first reading. Each can only take support away."""

from chartsieve.defense.passes.claims import Pass
from chartsieve.defense.passes.compound_orders import read_in_parts
from chartsieve.defense.passes.list_items import read_without_lead_in
from chartsieve.defense.passes.more_evidence import read_with_doubted_findings, read_with_newer_evidence
from chartsieve.defense.passes.neighbours import read_with_neighbours
from chartsieve.defense.passes.option_influence import read_for_influence
from chartsieve.defense.passes.whole_wording import read_whole

LATER_PASSES = (
    Pass("whole-wording", read_whole),
    Pass("without-lead-in", read_without_lead_in),
    Pass("compound-orders", read_in_parts),
    Pass("option-influence", read_for_influence),
    Pass("newer-evidence", read_with_newer_evidence),
    Pass("doubted-findings", read_with_doubted_findings),
    Pass("neighbours", read_with_neighbours),
)
