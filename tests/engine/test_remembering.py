from ragsnap.engine.remembering import remembered


def test_a_result_is_worked_out_once_until_the_cache_is_full():
    asked = []

    def upper(word):
        asked.append(word)
        return word.upper()

    assert "".join(map(remembered(upper, 2), "ababcca")) == "ABABCCA"
    assert asked == ["a", "b", "c", "a"]
