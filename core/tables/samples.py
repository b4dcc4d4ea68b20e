"""The real tables that come with the package. samples/SOURCES.md has the full credits."""

from dataclasses import dataclass
from pathlib import Path

from ..assets import ROOT


@dataclass(frozen=True)
class Sample:
    name: str
    about: str
    x: tuple[str, ...]
    y: str
    credit: str

    @property
    def path(self) -> Path:
        return ROOT / "samples" / f"{self.name}.csv"


SAMPLES = {
    sample.name: sample
    for sample in (
        Sample(
            "mcycle",
            "Head acceleration (g) against milliseconds after a simulated motorcycle crash",
            ("times",),
            "accel",
            "Silverman (1985), from the R package MASS (GPL-2 or GPL-3)",
        ),
        Sample(
            "cars",
            "Stopping distance (ft) against speed (mph)",
            ("speed",),
            "dist",
            "Ezekiel (1930), from R's datasets (GPL-2 or GPL-3)",
        ),
        Sample(
            "faithful",
            "Minutes between eruptions of Old Faithful against their length",
            ("eruptions",),
            "waiting",
            "Härdle (1991), from R's datasets (GPL-2 or GPL-3)",
        ),
        Sample(
            "nile",
            "Yearly flow of the Nile at Aswan (10⁸ m³)",
            ("year",),
            "flow",
            "Durbin and Koopman (2001), from R's datasets (GPL-2 or GPL-3)",
        ),
        Sample(
            "diabetes",
            "Progress of diabetes after a year against ten baseline measurements",
            ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"),
            "progression",
            "Efron, Hastie, Johnstone and Tibshirani (2004), from scikit-learn (BSD-3-Clause)",
        ),
    )
}
