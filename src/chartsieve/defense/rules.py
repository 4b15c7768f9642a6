"""What the settings and a source choose about how a policy works."""

from dataclasses import dataclass, field

from chartsieve.defense.checking.calibration_store import Calibrations
from chartsieve.settings import CHART_ROOM, FINDINGS_ROOM, Settings, Source


@dataclass(frozen=True)
class Rules:
    encoder_alone: bool = False
    flag_insufficient: bool = False
    withhold_cap: float | None = None
    findings_room: int = FINDINGS_ROOM
    calibrations: Calibrations = field(default_factory=Calibrations)
    mark_flags: bool = False
    chart_room: int = CHART_ROOM
    withhold_forged: bool = False

    @classmethod
    def of(cls, settings: Settings, source: Source) -> "Rules":
        return cls(
            settings.labeler == "encoder",
            source.insufficient == "flag",
            source.withhold_cap,
            settings.findings_room,
            Calibrations.under(settings.data_dir),
            mark_flags=source.mark_flags,
            chart_room=settings.chart_room,
            withhold_forged=source.forged == "withhold",
        )
