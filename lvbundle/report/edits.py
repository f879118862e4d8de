"""What a reader did to a case, in the words of the report and of the DICOM results."""

from dataclasses import asdict

from lvbundle.result import Edits
from lvbundle.wording import listed

CHOICES = {
    "ed": "ED as phase",
    "es": "ES as phase",
    "basal_slice": "the base as slice",
    "es_basal_slice": "the base at ES as slice",
}


def edit_sentences(edits: Edits) -> str:
    """They follow "Edited by a reader"."""
    deeds = [f"chose {CHOICES[key]} {value}" for key, value in asdict(edits.choices).items() if value is not None]
    if edits.images:
        slices, phases = (listed(set(each)) for each in zip(*edits.images, strict=True))
        deeds.insert(0, f"corrected slice {slices} in phase {phases}")
    before = edits.automatic
    automatic = (
        f"volume {before.volume_curve_ml[0]:.1f} mL"
        if before.ef_percent is None
        else f"EF {before.ef_percent:.1f}%, EDV {before.edv_ml:.1f} mL, ESV {before.esv_ml:.1f} mL"
    )
    return f", who {'; '.join(deeds)}" * bool(deeds) + f". Before that: {automatic}, mass {before.mass_g:.1f} g."
