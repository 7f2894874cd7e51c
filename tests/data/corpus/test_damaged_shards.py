"""A prepared corpus that is damaged is made again."""

from pathlib import Path

from support.damage import assert_right_or_refused
from support.running import Result, prepared, refusal, succeed

from wicexp.data.corpus.blocks import TokenBlock


def test_shards_are_made_again(tiny):
    def command():
        corpus = prepared(*tiny, "cache_dir=cache")
        shard = corpus.train["text"]
        return Result(0, [shard.values.tolist(), shard.offsets.tolist(), corpus.vocabulary.tokens], "")

    command()
    files = [path for path in Path("cache/shards").glob("text-*/*") if path.stat().st_size]
    assert_right_or_refused(sorted(files), command, must_work=True)


def test_a_damaged_part_is_made_again(tiny):
    refusal("prepare", *tiny, "data.min_count=999999", "cache_dir=cache")
    (part,) = Path("cache/shards").glob(".parts-*/text-0.npz")
    words = len(TokenBlock.load(part).tokens)
    part.write_bytes(part.read_bytes()[:1000])
    assert f"{words:,} words" in succeed("prepare", *tiny, "cache_dir=cache").out
