"""The settings that corpus.json stores, and the digests by which a prepared corpus is found in the cache.

The keys, their order and the shape of what is hashed are stored formats. A change makes every user prepare again.
"""

import hashlib
import json
from typing import NamedTuple

from wicexp.data.corpus.config import DataConfig
from wicexp.data.corpus.shards import FORMAT
from wicexp.data.corpus.sources import CorpusSource
from wicexp.data.text.stored_forms import tokenizer_settings
from wicexp.data.text.tokenizer import VERSION as TOKENIZER_VERSION
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.io.files import files_digest

_DIGEST_LENGTH = 16


class CorpusKeys(NamedTuple):
    """What identifies a prepared corpus."""

    settings: dict[str, object]
    """The settings as corpus.json stores them."""
    blocks_digest: str
    """A digest of what the blocks depend on: the files' paths, sizes and dates, the cleaning and the tokenizer."""
    folder_name: str


def corpus_keys(
    sources: list[CorpusSource], data: DataConfig, words: tuple[Vocabulary, Tokenizer] | None
) -> CorpusKeys:
    """Compute the cache keys for these files and settings.

    `words` is a trained model's vocabulary and tokenizer, if the corpus is prepared for such a model.
    """
    settings: dict[str, object] = {
        "lowercase": data.lowercase,
        "min_count": data.min_count,
        "max_vocab": data.max_vocab,
        "max_length": data.max_length,
        "valid_fraction": data.valid_fraction,
        "valid_tokens": data.valid_tokens,
    }
    if data.name == "ptb":
        settings["ptb"] = True
    if data.lemmatize:
        settings["lemmatize"] = True

    tokenization: object
    if words:
        vocabulary, tokenizer = words
        model_settings = tokenizer_settings(tokenizer) | {"split_as_ptb": data.name == "ptb"}
        settings.update(model_settings)
        settings["vocabulary"] = json_digest(vocabulary.tokens)
        tokenization = model_settings
    elif data.lemmatize:
        tokenization = "lemmas"
    else:
        tokenization = data.lowercase

    # The first release had only data.cleaning=1, and left that setting out of the digest.
    preprocessing = tokenization if data.cleaning == 1 else [tokenization, data.cleaning]
    files = {source.name: _file_identities(source) for source in sources}
    blocks_digest = json_digest([FORMAT, TOKENIZER_VERSION, preprocessing, files])
    names = "_".join(source.name for source in sources)
    corpus_digest = json_digest([blocks_digest, settings])
    return CorpusKeys(settings, blocks_digest, folder_name=f"{names}-{corpus_digest}")


def change_times_digest(sources: list[CorpusSource]) -> str:
    """Hash the files' change times (ctime), which, unlike modification times, a program cannot set back."""
    return json_digest([file.stat().st_ctime_ns for source in sources for file in source.files])


def contents_digest(sources: list[CorpusSource]) -> str:
    """Hash the files' contents, which requires reading the whole corpus."""
    return files_digest(file for source in sources for file in source.files)


def json_digest(content: object) -> str:
    """Return a short hash of the content as JSON."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:_DIGEST_LENGTH]


def _file_identities(source: CorpusSource) -> list[tuple[str, int, int]]:
    identities = []
    for file in source.files:
        status = file.stat()
        identities.append((str(file.resolve()), status.st_size, status.st_mtime_ns))
    return identities
