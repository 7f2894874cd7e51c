"""A prepared corpus that is damaged is made again."""

from pathlib import Path

from support.damage import assert_right_or_refused
from support.running import Result, refusal, succeed

from wicexp.data.corpus.blocks import TokenBlock
from wicexp.data.corpus.prepare import prepare
from wicexp.data.corpus.sources import find_sources
from wicexp.runs.jobs import train_config


def test_damaged_shards_are_made_again(tiny):
    config = train_config(tiny)
    sources = find_sources(config.data, config.paths)

    def read_corpus():
        corpus = prepare(sources, config.data, Path("cache"))
        shard = corpus.train["text"]
        return Result(0, [shard.values.tolist(), shard.offsets.tolist(), corpus.vocabulary.tokens], "")

    read_corpus()
    files = [path for path in Path("cache/shards").glob("text-*/*") if path.stat().st_size]
    assert_right_or_refused(sorted(files), read_corpus, must_work=True)


def test_a_damaged_block_is_made_again(tiny):
    refusal("prepare", *tiny, "data.min_count=999999", "cache_dir=cache")
    (block_file,) = Path("cache/shards").glob(".parts-*/text-0.npz")
    word_count = len(TokenBlock.load(block_file).tokens)
    block_file.write_bytes(block_file.read_bytes()[:1000])
    assert f"{word_count:,} words" in succeed("prepare", *tiny, "cache_dir=cache").out
