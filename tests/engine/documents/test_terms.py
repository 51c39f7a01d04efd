import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.engine.documents.function_words import FUNCTION_WORDS
from ragsnap.engine.documents.terms import Analyzer, Terms
from ragsnap.suite.settings.declarations import DECLARED
from support import case

BM25_ALONE = '[retrieval]\nfusion = "weighted"\ndense-weight = 0\n'


def terms(text, name="english", stemming=False):
    return Terms(Analyzer(name, stemming)).of(text).split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The call is _idempotent_, and **safe**.", "call idempotent safe"),
        ("PAYMENT_RETRY_LIMIT", "paymentretrylimit payment retry limit"),
        ("maxRetries max_retries", "maxretries max retries maxretries max retries"),
        ("parseHTTPReply utf8Text", "parsehttpreply parse http reply utf8text utf8 text"),
        ("__init__ ___", "init"),
        ("IDs mRNA H3K27 SHP-4012", "ids mrna rna h3k27 shp 4012"),
        ("ＡＢＣ１ ﬁle Straße", "abc1 file strasse"),
        ("re\xadtry one\u200btwo “quoted”—dash", "retry one two quoted dash"),
        (unicodedata.normalize("NFD", "Café ёлка"), "café ёлка"),
        ("It won't scan, and I can’t see the host's disk", "scan see host disk"),
        ("'quoted' O'Reilly rock'n'roll", "quoted o reilly rock n roll"),
        ("lone\ud800surrogate", "lone surrogate"),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected.split()


def test_marks_stay_within_their_word():
    book, work = terms("किताब"), terms("कीमत")
    assert len(book) == len(work) == 1
    assert book != work
    assert terms("यह किताब।", "hindi") == book


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("english", "rotated certificates", "rotating a certificate"),
        ("english", "JavaScripts", "javascript java script"),
        ("german", "die Rechnungen", "Rechnung"),
        ("french", "les factures", "facture"),
        ("russian", "журналы", "журналов"),
        ("turkish", "KİTAPLAR IŞIK", "kitap ışık"),
        ("chinese", "清理logs", "清理 log"),
    ],
)
def test_stems_join_the_forms_of_a_word(name, one, other):
    assert terms(one, name, stemming=True) == terms(other, name, stemming=True)
    assert terms(one, name) != terms(other, name)


def test_every_analyzer_that_the_settings_offer_works():
    offered = set(DECLARED["corpus.analyzer"].rule.choices) - {"auto"}
    assert offered == {*FUNCTION_WORDS, "standard", "chinese"}
    for name in offered:
        assert terms("4012", name, stemming=True) == ["4012"]


@given(st.text(st.characters(max_codepoint=0x1FFF, categories=("L", "Mn", "Zs"))))
def test_composed_and_decomposed_text_are_alike(text):
    assert terms(unicodedata.normalize("NFD", text)) == terms(unicodedata.normalize("NFC", text))


def test_bm25_finds_words_in_any_script_and_passages_stay_as_written(project, model):
    asked = {
        "idempotent": "The call is _idempotent_ and it is safe to repeat.",
        "payment retry limit": "Set PAYMENT_RETRY_LIMIT and that is all.",
        "fetch_user_name": "Call fetchUserName first.",
        "โรงแรม": "พนักงานจองโรงแรมผ่านระบบกลาง",
        "รหัสผ่าน": "กรุณาเปลี่ยนรหัสผ่านทุกเดือน",
        "비밀번호 재설정": "비밀번호를 잊은 경우 로그인 화면에서 재설정할 수 있습니다.",
        "책": "책을 반납하세요.",
        "パスワード": "パスワードを忘れた場合は再設定できます。",
        "請求書": "毎月の初めに請求書を送ります。",
        "किताब": "यह किताब नई है।",
    }
    project.corpus({f"{number}.txt": text for number, text in enumerate(asked.values())})
    cases = [case(f"c{number}", [f"{number}.txt"], query=query, maxRank=1) for number, query in enumerate(asked)]
    project.cases(*cases, case("no-terms", [], query="?!", expectFound=False)).settings(BM25_ALONE)
    project.run("loop").expect(0, "11 of 11")
    for number, text in enumerate(asked.values()):
        assert project.blocks(f"c{number}")[0]["content"].endswith(text)


def test_stemming_follows_the_corpus(project, model):
    project.corpus(
        {
            "a.md": "Die Rechnungen werden am ersten Tag des Monats mit der Post verschickt.",
            "b.md": "Wenn die Festplatte voll ist, muss das Laufwerk wachsen.",
        }
    )
    project.cases(case("q", ["a.md"], query="Rechnung")).settings(BM25_ALONE)
    project.run("loop", "--set=corpus.stemming=false").expect(1, "analyzer: standard")
    project.run("loop").expect(0, "analyzer: german, with stems")
    assert project.json("fixtures/snapshot.lock")["resolved"]["analyzer"] == {"chosen": "german", "revision": 3}
