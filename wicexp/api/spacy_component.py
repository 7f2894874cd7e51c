"""The spaCy component that `nlp.add_pipe("wicexp")` adds. spaCy finds it through an entry point."""

from spacy.language import Language
from spacy.tokens import Doc, Token

from wicexp.analysis.disambiguation import Sense

_DEFAULT_CONFIG = {"model": "ready", "device": "cpu", "precision": "32", "language": None, "data_dir": None}


class SenseTagger:
    """Sets `token._.sense` to the `Sense` that `Model.tag` gives. All tokens of a compound get the compound's sense."""

    def __init__(self, model: str, device: str, precision: str, language: str | None, data_dir: str | None) -> None:
        from wicexp.api.loading import load  # spaCy imports this module for every pipeline, so keep it quick.

        self._model = load(model, device, precision, language)
        self._data_dir = data_dir

    def __call__(self, doc: Doc) -> Doc:
        """Tag the document."""
        for tag in self._model.tag(doc.text, data_dir=self._data_dir):
            tokens = doc.char_span(tag.start, tag.end, alignment_mode="expand")
            if tag.sense is None or tokens is None:
                continue
            for token in tokens:
                # spaCy saves `user_data` with a document, and can save only plain values.
                doc.user_data[_storage_key(token)] = tuple(tag.sense)
        return doc


@Language.factory("wicexp", default_config=_DEFAULT_CONFIG, assigns=["token._.sense"])
def make_sense_tagger(
    nlp: Language, name: str, model: str, device: str, precision: str, language: str | None, data_dir: str | None
) -> SenseTagger:
    """Make the component, and register the attribute that it sets."""
    Token.set_extension("sense", getter=_sense_of, force=True)
    return SenseTagger(model, device, precision, language, data_dir)


def _sense_of(token: Token) -> Sense | None:
    stored = token.doc.user_data.get(_storage_key(token))
    if stored is None:
        return None
    sense = Sense(*stored)
    return sense._replace(synonyms=tuple(sense.synonyms))  # Saving a document turns tuples into lists.


def _storage_key(token: Token) -> tuple[str, str, int, None]:
    """Return spaCy's own form of key for a token's attribute, whose offset it updates when it copies a span."""
    return ("._.", "sense", token.idx, None)
