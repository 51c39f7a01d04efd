import pytest

from ragsnap.engine.documents.language import choose_analyzer, language_of, unreadable_share
from ragsnap.engine.models.embedding import open_embedder
from ragsnap.suite.suite import open_suite

ENGLISH = "Expand the volume, and delete logs that are old. "
RUSSIAN = "Если диск заполнен, увеличьте том и удалите из него журналы, но не все. "


@pytest.mark.parametrize(
    ("text", "plain", "with_stems", "unread"),
    [
        (ENGLISH, "english", "english", 0),
        ("Product SKU7 weight 20 grams. ", "standard", "english", 0),
        ("Bei voller Festplatte vergrößern Sie das Laufwerk und löschen alte Protokolle. ", "standard", "german", 1),
        ("Si le disque est plein, agrandissez le volume et supprimez les anciens journaux. ", "standard", "french", 1),
        ("Si el disco está lleno, amplíe el volumen y borre los registros antiguos. ", "standard", "spanish", 1),
        ("Khi ổ đĩa đầy, hãy mở rộng phân vùng và xóa nhật ký cũ. ", "standard", "standard", 1),
        (RUSSIAN, "standard", "russian", 1),
        (ENGLISH * 6 + RUSSIAN, "english", "english", 0.2),
        ("Run the command to see 磁盘空间不足的原因。", "chinese", "chinese", 0.6),
        ("ディスクが一杯になったら、古い記録を削除します。", "standard", "standard", 1),
        ("พนักงานจองโรงแรมผ่านระบบกลาง ", "standard", "standard", 1),
    ],
)
def test_language(handbook, text, plain, with_stems, unread):
    language = language_of(text * 10)
    assert [choose_analyzer("auto", stemming, language).name for stemming in (False, True)] == [plain, with_stems]
    assert choose_analyzer("dutch", True, language).name == "dutch"
    with open_embedder(open_suite(handbook.root, {})) as embedder:
        assert round(unreadable_share(embedder.model, text * 10, language), 1) == unread
