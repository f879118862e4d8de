"""Which slices belong to the ventricle, in each phase."""

import numpy as np

LEAST_EVIDENCE = -5.0
MOST_BASAL_EVIDENCE = 2.0
"""Parts of the atrium can pass for ventricle, so it takes three sure slices to bridge one that surely is not."""
SETTLED = 0.05
"""This near to ED or ES, as a share of the stroke, the ventricle's ends are where they are at ED or ES."""


def ventricle_run(logits: np.ndarray, anchor: int, base_first: bool | None = None) -> range:
    """The unbroken run of slices about `anchor` with the most evidence. By default either side may be the base."""

    def reach(side: np.ndarray, basal: bool) -> int:
        evidence = np.clip(side, LEAST_EVIDENCE, MOST_BASAL_EVIDENCE if basal else -LEAST_EVIDENCE)
        return int(np.concatenate([[0], evidence.cumsum()]).argmax())

    before, after = reach(logits[:anchor][::-1], base_first is not False), reach(logits[anchor + 1 :], not base_first)
    return range(anchor - before, anchor + after + 1)


def nested(ed_logits: np.ndarray, es_logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ventricle shortens as it contracts. Where the logits say otherwise, both phases get their mean."""
    mean = (ed_logits + es_logits) / 2
    return np.maximum(ed_logits, mean), np.minimum(es_logits, mean)


def slice_shares(slices: int, ed_run: range, es_run: range, filling: np.ndarray) -> np.ndarray:
    """[slice, phase]. The ends move from their place at ES to that at ED as `filling` goes from 0 to 1.

    A slice therefore leaves the volume gradually, and once in a heartbeat.
    """
    filling = np.clip((filling - SETTLED) / (1 - 2 * SETTLED), 0, 1)
    start = es_run.start + filling * (ed_run.start - es_run.start)
    stop = es_run.stop + filling * (ed_run.stop - es_run.stop)
    index = np.arange(slices)[:, None]
    return np.clip(np.minimum(index + 1, stop) - np.maximum(index, start), 0, 1)
