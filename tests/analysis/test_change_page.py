"""The page of a study, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from support.changed_corpora import MOVED, SAME
from support.running import succeed, table
from support.word_uses import ORACLE

SCRIPT = "<script>document.title='run'</script>"


@pytest.fixture
def page(dated):
    dated["text"] = dated["text"].str.replace(" .", f" {SCRIPT} .")
    dated.to_csv("dated.csv", index=False)
    succeed("change", ORACLE, "dated.csv", "--by", "year", "--bin", "25", "--words", MOVED, SAME[0], "-o", "out")
    return Path("out/change.html").resolve()


@pytest.fixture
def browser():
    chromium = shutil.which("chromium")
    chromedriver = shutil.which("chromedriver")
    if not (chromium and chromedriver):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--window-size=1400,900", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


def test_the_corpus_stays_text_and_the_page_names_no_other_file(page):
    html = page.read_text()
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert "&lt;i&gt;speaker" in html
    assert html.count("href=") == html.count('href="#')
    assert "src=" not in html


@pytest.mark.slow
def test_a_click_on_a_point_or_a_share_shows_its_sentences_and_their_sources(page, browser):
    def shown_sentences():
        return [element.text for element in browser.find_elements("css selector", "aside:target p")]

    browser.get(page.as_uri())
    assert not browser.find_element("id", "uses-1-2-3").is_displayed()
    browser.find_element("css selector", 'svg a[*|href="#uses-1-2-3"]').click()
    expected = [
        row
        for row in table("out/uses.csv")
        if (row["target"], row["cluster"]) == (MOVED, "2") and row["year"] >= "1925"
    ]
    sentences = shown_sentences()
    assert len(sentences) == len(expected) > 0
    assert expected[0]["sentence"] in sentences[0]
    assert expected[0]["speaker"] in sentences[0]

    browser.find_element("css selector", "aside:target .close").click()
    browser.find_element("css selector", 'td a[href="#uses-1-2-0"]').click()
    assert browser.find_element("css selector", "aside:target p").text == "The sample has no such use."
    assert len(browser.window_handles) == 1
    assert browser.title == "Change of meaning"
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
