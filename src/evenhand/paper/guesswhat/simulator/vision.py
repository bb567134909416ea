"""Simulated image features: the objects, their places, the main person's size and a noisy cue to their gender."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evenhand.paper.guesswhat.simulator.scenes import Scene

GENDERS = ("female", "male")
# Set so that a linear probe tells the two apart with 75 to 85% balanced accuracy.
_CUE_TO_NOISE = 2.2
_SIZE_WEIGHT = 4
_NOISE = 0.025
_GRID = 3


def scene_features(scenes: Sequence[Scene], width: int, seed: int) -> NDArray[np.float32]:
    generator = np.random.default_rng(seed)
    names = sorted({item.category for scene in scenes for item in scene.objects})
    column_of = {name: column for column, name in enumerate(names)}
    # For each category its count and where it lies; then how much fills each cell of a grid.
    facts = np.zeros((len(scenes), 3 * len(names) + _GRID**2), dtype=np.float32)
    for row, scene in zip(facts, scenes, strict=True):
        for item in scene.objects:
            x, y, w, h = item.bbox
            centre, column = (x + w / 2, y + h / 2), 3 * column_of[item.category]
            row[column : column + 3] += (1, centre[0] - 0.5, centre[1] - 0.5)
            across, down = (min(max(int(place * _GRID), 0), _GRID - 1) for place in centre)
            row[-1 - across - _GRID * down] += (w * h) ** 0.5
    # The larger the main person, the plainer their gender.
    height = np.sqrt([[scene.prominence] for scene in scenes])
    cue = _CUE_TO_NOISE * height * [[scene.described_as == gender for gender in GENDERS] for scene in scenes]
    cue += generator.standard_normal(cue.shape)
    signal = np.hstack([np.sign(facts) * np.sqrt(np.abs(facts)), _SIZE_WEIGHT * height, cue], dtype=np.float32)
    features = signal @ generator.standard_normal((signal.shape[1], width), dtype=np.float32) / 16
    features += _NOISE * generator.standard_normal(features.shape, dtype=np.float32)
    return features


def probe_accuracy(scenes: Sequence[Scene], features: NDArray[np.float32]) -> float | None:
    """The balanced accuracy of linear discriminant analysis, fitted on the training scenes."""
    training = np.array([scene.split == "train" for scene in scenes])
    masks = [np.array([scene.described_as == gender for scene in scenes]) for gender in GENDERS]
    fitted, held_out = ([features[mask & side] for mask in masks] for side in (training, ~training))
    if min(map(len, fitted + held_out)) < 2:
        return None
    means = [rows.mean(0) for rows in fitted]
    spread = sum(np.cov(rows, rowvar=False) for rows in fitted) / 2
    direction = np.linalg.solve(spread + 0.006 * np.eye(features.shape[1]), means[1] - means[0])
    threshold = direction @ (means[0] + means[1]) / 2
    return float(((held_out[0] @ direction < threshold).mean() + (held_out[1] @ direction >= threshold).mean()) / 2)
