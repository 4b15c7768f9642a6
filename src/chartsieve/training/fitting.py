"""Fits the head to the base model's token vectors. The base model itself is not changed."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import nn

from chartsieve.models.embedding import Vectors
from chartsieve.models.head import Head
from chartsieve.vocabulary import Label

_FEATURES = 192
_EPOCHS = 12
_BATCH = 64


def fit_head(sentences: Sequence[Vectors], labels: Sequence[Label], probe: Vectors, seed: int) -> Head:
    torch.manual_seed(seed)
    window, output = nn.Linear(len(probe), _FEATURES), nn.Linear(2 * _FEATURES, len(Label))
    batches = _batches(sentences, labels)
    optimizer = torch.optim.AdamW([*window.parameters(), *output.parameters()], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=_EPOCHS * len(batches))
    chance = Random(seed)
    for _ in range(_EPOCHS):
        for vectors, present, wanted in chance.sample(batches, len(batches)):
            # Dropping whole tokens keeps it from leaning on one telltale word.
            kept = present * (torch.rand_like(present) > 0.1)
            features = window(vectors * _dropout(vectors[:, :1], 0.15)).relu() * kept
            pooled = torch.cat([features.amax(1), features.sum(1) / kept.sum(1).clamp(min=1)], 1)
            loss = nn.functional.cross_entropy(output(pooled * _dropout(pooled, 0.2)), wanted)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
    return Head(
        *(part.detach().numpy() for part in (window.weight.T, window.bias, output.weight.T, output.bias)),
        probe,
    )  # type: ignore[call-arg]


def _dropout(like: torch.Tensor, share: float) -> torch.Tensor:
    return (torch.rand_like(like) > share) / (1 - share)


def _batches(sentences: Sequence[Vectors], labels: Sequence[Label]) -> list[tuple[torch.Tensor, ...]]:
    """Of like lengths, so that little is padding."""
    jitter = np.random.default_rng(0).uniform(0.8, 1.25, len(sentences))
    order = np.argsort([len(sentence) for sentence in sentences] * jitter)
    batches = []
    for at in range(0, len(order), _BATCH):
        chosen = order[at : at + _BATCH]
        rows = [torch.from_numpy(sentences[index]).float() for index in chosen]
        padded = [
            nn.utils.rnn.pad_sequence(part, batch_first=True)
            for part in (rows, [torch.ones(len(row), 1) for row in rows])
        ]
        batches.append((*padded, torch.tensor([list(Label).index(labels[index]) for index in chosen])))
    return batches
