"""Write this folder's fixtures with the release: one small run for each format that it stores.

    git worktree add ../release 05e28f4
    PYTHONPATH="$PWD/../release" python tests/released/make.py

They must stay as the release wrote them, so never make them again with a later wicexp.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "05e28f4"
COMMON = ["logger=none", "report=false", "cache_dir=cache"]
CORPUS = "data=text data.path=corpus.txt data.batch_size=4 data.max_vocab=40 trainer.accelerator=cpu"
TINY = f"{CORPUS} model.width=4 model.cells=4 model.layers=1 model.negatives=8 trainer.precision=32"
SCORED = "task=sample_pairs task.test=false"
RUNS = {
    "word": f"train {TINY} task=none trainer.accumulate_grad_batches=2 trainer.max_steps=25 checkpoint.keep=1",
    "word2vec": f"train {CORPUS} model=word2vec model.width=4 task=none trainer.max_steps=4 checkpoint.keep=1",
    "tuned": f"train experiment=finetune_wic model_dir=word {SCORED} trainer.max_steps=2 trainer.accelerator=cpu "
    "trainer.precision=32 optimizer.lr=0.01",
    "best": f"evaluate model_dir=word {SCORED} similarity=best",
    "saved": f"evaluate model_dir=best {SCORED} similarity=saved",
    "texts": "evaluate model_dir=word task=imdb task.path=texts.csv task.epochs=1 task.filters=2",
    "grid": f"evaluate -m model_dir=word {SCORED} state=hidden similarity=dot,cosine",
}
LONGER = {"word": "trainer.max_steps=40", "word2vec": "trainer.max_steps=6", "tuned": "trainer.max_steps=8"}
STEADY = {"word2vec": ["trainer.deterministic=true"]}
SENTENCES = ["He sat on the bank of the river.", "The banks raised their rates!"]


def arguments(name):
    return [*RUNS[name].split(), *COMMON, *STEADY.get(name, []), f"run_dir={name}"]


def answers(name):
    import wicexp

    model = wicexp.load(name)
    found = {"vectors": model.embed(SENTENCES[:1], "hidden")[0].ravel().tolist()}
    if model.similarity:
        found["probability"] = [model.compare(*SENTENCES, word="bank").probability]
    if model.classifier:
        found["classes"] = [probability for _, probability in model.classify(SENTENCES)]
    return found


def main():
    from wicexp.data.benchmarks import SAMPLE_PAIRS

    FOLDER.mkdir()
    os.chdir(FOLDER)
    sentences = [line.split("\t")[3] for line in (SAMPLE_PAIRS / "train.data.txt").read_text().splitlines()]
    Path("corpus.txt").write_text("\n\n".join(sentences[:80]) + "\n")
    rows = [f"{['the', 'a'][n % 2]} bank {n},{n % 2}\n" for n in range(40)]
    Path("texts.csv").write_text("text,label\n" + "".join(rows))
    for name in RUNS:
        subprocess.run([sys.executable, "-m", "wicexp", *arguments(name)], check=True)
    expected = {name: answers(name) for name in RUNS if name != "grid"}
    for name, limit in LONGER.items():
        shutil.copytree(name, "longer")
        subprocess.run([sys.executable, "-m", "wicexp", *arguments(name), limit, "run_dir=longer"], check=True)
        expected[f"{name}, longer"] = answers("longer")
        shutil.rmtree("longer")
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    shutil.copytree(next(Path("cache/shards").glob("text-*")), "shards")
    for folder in ["cache", *Path().rglob("predictions")]:
        shutil.rmtree(folder)
    for file in [*Path().rglob("*.lock"), Path("grid/multirun.yaml")]:
        file.unlink()


if __name__ == "__main__":
    main()
