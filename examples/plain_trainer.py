"""Train wicexp's LightningModule under your own Trainer, with stock callbacks, and then score it.

python examples/plain_trainer.py data=sample
"""

import sys

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

import wicexp


def main(overrides: list[str]) -> None:
    """Train on the corpus that the overrides name, and score the best checkpoint."""
    corpus = wicexp.prepare(*overrides)
    best = ModelCheckpoint(monitor="valid/pseudo_perplexity")
    trainer = Trainer(
        devices=1,
        max_steps=150,
        max_epochs=3,
        gradient_clip_val=1.0,
        val_check_interval=0.25,
        log_every_n_steps=10,
        logger=CSVLogger("runs", "plain"),
        callbacks=[EarlyStopping("valid/pseudo_perplexity"), best],
    )
    trainer.fit(wicexp.LanguageModel(corpus, width=64, cells=64), wicexp.CorpusDataModule(corpus, batch_size=32))
    module = wicexp.LanguageModel.load_from_checkpoint(best.best_model_path, corpus=corpus)
    print(wicexp.evaluate(module.encoder(), "sample_pairs", similarity="cosine", logger="none"))


if __name__ == "__main__":
    main(sys.argv[1:])
