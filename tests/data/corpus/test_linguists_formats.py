"""Corpora as linguists bring them: each is read as its clean text with its metadata, or is refused by name."""

from pathlib import Path

import pytest
from support.indexes import found_uses, found_words
from support.made_up import write
from support.running import INPUTS, refusal

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.errors import WicexpError

CORPORA = INPUTS / "linguists" / "corpora"
CLEAN = sorted((CORPORA / "clean.txt").read_text().splitlines())


def documents(name, text, **options):
    Path(name).write_text(text)
    return [document for document in read_documents(Path(name), Notes(), **options) if document.text]


@pytest.mark.parametrize(
    "name",
    [
        "concordance.csv",
        "double_spaced.txt",
        "durel_uses.csv",
        "line_end_hyphens.txt",
        "list.json",
        "narrow_column.txt",
        "old_gutenberg.txt",
        "tei.xml",
        "title_above_header.csv",
        "treebank.conllu",
        "word_tags.txt",
    ],
)
def test_a_corpus_gives_the_sentences_of_its_clean_twin(name):
    assert sorted(use.sentence for use in found_uses("bank", CORPORA / name)) == CLEAN


@pytest.mark.parametrize(
    ("name", "word", "count"),
    [("links.jsonl", "bank", 12), ("suffixed_targets.txt", "bank_nn", 12), ("goods.txt", "goods", 9)],
)
def test_only_real_uses_of_the_word_are_found(name, word, count):
    assert found_words(word, CORPORA / name) == [word] * count


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("film.txt", "1\n00:00:02,000 --> 00:00:03,800\nThe bank.\n", "subtitles"),
        ("notes.txt", '<?xml version="1.0"?>\n<notes><note>The bank.</note></notes>', "XML other than TEI"),
        ("paper.txt", "% draft\n\\documentclass{article}\n", "LaTeX"),
        ("trees.txt", "( (S (NP (DT The) (NN bank)) (VP (VBD fell))))\n", "treebank"),
        ("columns.txt", "1\tThe\tthe\tDT\n2\tbank\tbank\tNN\n", "CoNLL columns"),
        ("cut.xml", "<TEI><text><body><p>The bank", "cut short"),
        ("rows.csv", "The ferry drifted toward the bank.\nMy aunt walked to the bank.\n", "has no header"),
        ("rows.csv", "id,text\n1,Well, the bank fell.\n2,The bank rose.\n", "row 2: it has 3 cells under 2 columns"),
    ],
)
def test_what_is_not_read_is_refused_by_name(name, text, cause):
    with pytest.raises(WicexpError, match=cause):
        documents(name, text)


def test_a_folder_with_unreadable_documents_is_refused_with_all_their_names():
    write("corpus/good.txt", CLEAN)
    write("corpus/a.pdf", ["%PDF-1.4"])
    write("corpus/b.srt", ["1"])
    message = refusal("prepare", "data=text", "data.path=corpus")
    assert "a.pdf is a PDF" in message
    assert "b.srt is subtitles" in message
    write("other/a.txt", ["WEBVTT"])
    write("other/b.txt", ["{\\rtf1 The bank}"])
    with pytest.raises(WicexpError, match=r"(?s)a\.txt is subtitles.*b\.txt is rich text"):
        found_uses("bank", "other")


def test_a_run_that_began_under_the_earlier_rules_still_reads_by_them():
    (document,) = documents("text.xml", "<TEI><text><p>The bank.</p></text></TEI>", cleaning=2)
    assert document.text.startswith("<TEI>")


def test_tei_gives_the_date_of_the_text_and_the_editors_reading():
    (document,) = documents(
        "book.xml",
        """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
        <titleStmt><title>Notes</title><author>A. Writer</author></titleStmt>
        <publicationStmt><date when="2021"/></publicationStmt><sourceDesc><bibl><date>1865</date></bibl></sourceDesc>
        </fileDesc></teiHeader><text><body><p>The <choice><sic>bnak</sic><corr>bank</corr></choice><note>Sic.</note>
        was mud<lb break="no"/>dy.</p><s><w lemma="it">It</w><w lemma="fall" pos="VVD">fell</w><pc>.</pc></s>
        </body></text></TEI>""",
    )
    assert document.text == "The bank was muddy.\nIt fell."
    assert document.metadata == {"title": "Notes", "author": "A. Writer", "date": "1865"}
    fell = document.annotations[-1]
    assert (document.text[fell.start : fell.end], fell.lemma, fell.part_of_speech) == ("fell", "fall", "verb")


def test_html_gives_its_text_without_scripts_and_navigation():
    (document,) = documents(
        "page.txt",
        """<!DOCTYPE html><html><head><title>News</title><meta name="date" content="1999-02-03"></head>
        <body><nav>Home</nav><script>bank()</script><p>The <b>bank</b> &amp; the
        river.<p>It fell.</body></html>""",
    )
    assert document.text == "The bank & the river.\nIt fell."
    assert document.metadata == {"title": "News", "date": "1999-02-03"}


@pytest.mark.parametrize("columns", ["{form}\t{tag}\t{lemma}", "{form}\t{lemma}\t{tag}"])
def test_a_vertical_file_keeps_its_documents_and_tells_a_verb_from_a_noun(columns):
    lines = []
    for year, tokens in [
        (1900, "She/PP/she saw/VVD/see it/PP/it ./SENT/."),
        (1950, "The/DT/the saw/NN/saw cut/VVD/cut"),
    ]:
        cells = [dict(zip(["form", "tag", "lemma"], token.split("/"), strict=True)) for token in tokens.split()]
        lines += [
            f'<doc id="d{year}" year="{year}">',
            "<s>",
            *(columns.format(**cell) for cell in cells),
            "</s>",
            "</doc>",
        ]
    write("corpus.vrt", lines)
    (verb,) = found_uses("see", "corpus.vrt")
    assert (verb.sentence, verb.document, verb.metadata["year"]) == ("She saw it.", "d1900", "1900")
    (noun,) = found_uses("saw", "corpus.vrt", part_of_speech="noun")
    assert noun.sentence == "The saw cut"


def test_conllu_keeps_contractions_as_written_and_the_metadata_of_each_document():
    def token(number, form, lemma, tag, misc="_"):
        return "\t".join([number, form, lemma, tag, *"_____", misc])

    sentence = [
        token("1-2", "Don't", "_", "_"),
        token("1", "Do", "do", "AUX"),
        token("2", "n't", "not", "PART"),
        token("3", "bank", "bank", "VERB", "SpaceAfter=No"),
        token("4", ".", ".", "PUNCT"),
    ]
    lines = ["# newdoc id = one", "# meta::year = 2001", "# sent_id = 1", *sentence, "", "# newdoc id = two", *sentence]
    first, second = documents("treebank.conllu", "\n".join(lines) + "\n")
    assert (first.text, first.name, first.metadata) == ("Don't bank.", "one", {"year": "2001"})
    assert (second.name, second.metadata) == ("two", {})


def test_a_word_that_is_hyphenated_at_a_line_break_in_tei_is_whole():
    (document,) = documents("a.xml", "<TEI><text><p>The ban¬<lb/>k, a mounte-\n<lb/>bank.</p></text></TEI>")
    assert document.text == "The bank, a mountebank."


def test_titles_and_names_beside_an_unnamed_column_of_prose_are_metadata():
    (document,) = documents("a.csv", f"body,title\n{CLEAN[0]},The Bank of England\n")
    assert (document.text, document.metadata) == (CLEAN[0], {"title": "The Bank of England"})
