"""`chartsieve train`: fits the encoder's head."""

from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Annotated

from typer import Option

from chartsieve.cli.terminal.output import progress, stdout
from chartsieve.defense.labeling.cascade import PLAIN_FINDING
from chartsieve.defense.labeling.label import steers
from chartsieve.domain.errors import ChartsieveError
from chartsieve.eval.data.rows import read_text
from chartsieve.settings import load_settings
from chartsieve.training.example import read_examples
from chartsieve.training.examples import gather


def train(
    data: Annotated[
        Path,
        Option(
            exists=True,
            file_okay=False,
            help="Holds mediq, aci-bench and mts-dialog, and may hold primock57.",
        ),
    ],
    out: Annotated[Path, Option(dir_okay=False, help="The head's file, for CHARTSIEVE_ENCODER_HEAD.")],
    sentences: Annotated[
        Path | None,
        Option(dir_okay=False, help="More of your own: label, family and text, with tabs between."),
    ] = None,
    seed: int = 0,
) -> None:
    """Train the cascade labeler's head, on public notes and our model-labelled sentences."""
    if not find_spec("torch"):
        raise ChartsieveError('training needs chartsieve\'s "local" extra')
    from chartsieve.models.embedding import Embedder
    from chartsieve.models.head import probe
    from chartsieve.training.fitting import fit_head

    own = list(read_examples(read_text(sentences), str(sentences))) if sentences else []
    seen, held_out = gather(data, own, Random(seed))
    out.parent.mkdir(parents=True, exist_ok=True)
    embedder, vectors, labels = Embedder(load_settings().encoder), [], []
    with progress("Encoding", len(seen)) as tick:
        for example in seen:
            if (found := embedder.tokens(example.text)) is not None:
                vectors.append(found)
                labels.append(example.label)
            tick()
    head = fit_head(vectors, labels, probe(embedder), seed)
    head.write(out)
    families = defaultdict(list)
    for example in held_out:
        if (found := embedder.tokens(example.text)) is not None:
            families[example.label, example.family].append(steers(head.odds(found)))
    stdout.print(f"Trained on {len(labels):,} sentences and wrote {out}. Of the families held out:")
    for (label, family), odds in sorted(families.items()):
        stdout.print(
            f"  {label}, {family}: {sum(p < PLAIN_FINDING for p in odds)} of {len(odds)} cleared as findings"
        )
