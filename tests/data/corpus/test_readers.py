"""Reading each format of corpus."""

import bz2
import gzip
import json
import lzma
import textwrap
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.running import SENTENCES, story

from wicexp.data.corpus import plain_text
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.wikitext import strip_markup
from wicexp.errors import WicexpError

COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress]


def read(content, notes=None):
    notes = Notes() if notes is None else notes
    Path("file").write_bytes(content.encode() if isinstance(content, str) else content)
    return [document.prose(notes).strip() for document in read_documents(Path("file"), notes)]


def dump(*pages, version="0.11"):
    head = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-{version}/">'
    names = '<siteinfo><namespaces><namespace key="1">Talk</namespace></namespaces></siteinfo>'
    page = "<page><title>{}</title>{}<revision><text>{}</text></revision></page>"
    return head + names + "".join(page.format(title, ns, escape(text)) for title, ns, text in pages) + "</mediawiki>"


def extracted(texts):
    return "".join(f'<doc id="1" url="u" title="Title">\nTitle\n\n{text}\n\n</doc>\n' for text in texts)


FORMATS = [
    extracted,
    lambda texts: "".join(json.dumps({"url": "u", "title": "Title", "text": f"Title\n\n{t}"}) + "\n" for t in texts),
    lambda texts: dump(*(("Title", "<ns>0</ns>", text) for text in texts)),
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from([*SENTENCES, "A café’s door."]), min_size=1).map(" ".join), min_size=1),
    st.sampled_from(FORMATS),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(COMPRESSORS),
)
def test_every_format_encoding_and_compression_gives_the_same_articles(texts, write, encoding, line_end, compress):
    assert read(compress(write(texts).replace("\n", line_end).encode(encoding))) == texts


@pytest.mark.parametrize(
    ("opener", "closer"),
    [
        ("{{a|", "}}"),
        ("[[a|", "]]"),
        ("[http://a.b ", "]"),
        ("\n{|", "\n|}"),
        ("<b>", "</b>"),
        ("<br ", ">"),
        ("<_ ", "/>"),
    ],
)
def test_a_page_with_too_much_left_open_is_skipped_before_the_parser_can_stall(opener, closer):
    assert strip_markup("It fell. " + opener * 201, Notes()) == ""
    assert strip_markup("It fell. " + (opener + closer) * 201, Notes()).startswith("It fell.")


def test_markup_becomes_clean_prose():
    markup = (
        "{{Infobox river|name=Ash}}\n'''Ash''' ({{IPA-en|aʃ}}) is a [[river]] in [[Kent|the south]].<ref>A book</ref> "
        "It is {{convert|12|km|mi}} long. It drains {{mystery|4}} of land. It floods.<!-- check -->\n"
        "[[File:Ash.jpg|thumb|The [[weir]]]]\n== Fish ==\n{|\n|-\n| Pike || 3\n|}\n* Trout\nEels live &amp; die here.\n"
        "== References ==\nSome list of books.\n[[Category:Rivers]]"
    )
    expected = "Ash is a river in the south. It is 12 km long. It floods. Eels live & die here."
    assert read(dump(("Ash", "<ns>0</ns>", markup)))[0].split() == expected.split()


@pytest.mark.parametrize(("version", "main", "talk"), [("0.3", "", ""), ("0.11", "<ns>0</ns>", "<ns>1</ns>")])
def test_redirects_and_other_namespaces_are_counted_and_skipped(version, main, talk):
    pages = [("A: B", main, "It is kept."), ("Talk:A", talk, "It is not."), ("C", main, "#redirect [[A]]")]
    notes = Notes()
    assert read(dump(*pages, version=version), notes) == ["It is kept."]
    assert notes.counts == {"pages skipped as not articles": 1, "redirects skipped": 1}


def test_hard_wrapped_book_reads_like_one_paragraph_a_line():
    paragraphs = [story(seed, 8).strip() for seed in range(10)]
    wrapped = "\r\n\r\n".join("\r\n".join(textwrap.wrap(paragraph, 70)) for paragraph in paragraphs)
    assert [line for line in read(wrapped)[0].split("\n") if line] == paragraphs


def test_windows_1252_is_read_and_reported():
    text = "“Café à la crème,” she said — twice, with a naïve smile. It cost £3 at the fête."
    notes = Notes()
    assert read(text.encode("cp1252"), notes) == [text]
    assert notes.lines() == ["files read as Windows-1252: 1 (file)"]


def test_binary_file_is_skipped_by_name():
    notes = Notes()
    assert read(bytes(range(256)) * 9, notes) == []
    assert notes.lines() == ["files skipped as not text: 1 (file)"]


def test_very_long_line_is_split_into_sections_with_no_word_lost():
    line = story(0, 2000).strip() + " "
    line *= plain_text.LONGEST_DOCUMENT // len(line) + 1
    sections = read(line)
    assert max(map(len, sections)) <= plain_text.SECTION_LENGTH
    assert " ".join(sections) == line.strip()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((compress(story(0, 400).encode())[:-40], "cut short") for compress in COMPRESSORS[1:]),
        (extracted(["One."])[:-8], "cut short"),
        (dump(("A", "", "One."))[:-20], "cut short"),
        ('{"text": "One."}\n{"text": "Tw', "line 2"),
        ('{"body": "One."}\n', "fields are: body"),
        ("x" * (plain_text.LONGEST_DOCUMENT + 100), "without a space"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_faulty_file_is_named_with_its_cause(content, cause):
    with pytest.raises(WicexpError, match=f"^file.*{cause}"):
        read(content)


def test_parquet_of_articles_and_of_sentences():
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")

    def table(**columns):
        parquet.write_table(pyarrow.table(columns), "table")
        return Path("table").read_bytes()

    articles = table(id=[1, 2], url=["u", "v"], title=["A", "B"], text=["One is here.\n\nHistory\n\nIt was.", "Two."])
    assert read(articles) == ["One is here.\nIt was.", "Two."]
    assert read(table(text=["he ran .", "she sat ."])) == ["he ran .\nshe sat ."]
    with pytest.raises(WicexpError, match="cut-short"):
        read(articles[:-30])
    with pytest.raises(WicexpError, match="columns are: body"):
        read(table(body=["One."]))


def test_real_wikipedia_has_no_tags_or_empty_brackets(real_data):
    texts = read(min((real_data / "wikipedia").rglob("*.bz2")).read_bytes())
    assert len(texts) > 10
    assert not any(scrap in text for text in texts for scrap in ("<doc", "</", "()", "[["))
