import json
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from ragsnap.engine.store.connection import Limits
from ragsnap.engine.store.hits import NEARBY_TIES, TIE, Hit, order_hits
from ragsnap.engine.store.layout import Field
from ragsnap.engine.store.ties import TieFetcher
from support import case


class Rows:
    """A search that cuts a tie in the order in which its rows happen to lie."""

    def __init__(self, rankings, most_hits=16_384, can_filter=True):
        self.rankings = [sorted(hits, key=lambda hit: -hit.score) for hits in rankings]
        self.most_hits, self.can_filter, self.sent = most_hits, can_filter, 0

    def first_hits(self, depth):
        key = Field("key", holds_integers=not self.can_filter)
        return TieFetcher(self.fetch, range(len(self.rankings)), depth, Limits(hits=self.most_hits), key).first_hits()

    def fetch(self, queries, limit, last_key=""):
        assert self.can_filter or not last_key
        kept = ([hit for hit in self.rankings[query] if not last_key or hit.key <= last_key] for query in queries)
        replies = [hits[: min(limit, self.most_hits)] for hits in kept]
        self.sent += sum(map(len, replies))
        return replies


@settings(max_examples=200)
@given(st.integers(), st.integers(1, 12), st.sampled_from(["shuffled", "ascending", "descending"]), st.booleans())
def test_the_first_hits_are_those_of_the_whole_ranking(seed, depth, order, can_filter):
    chance = random.Random(seed)
    keys = sorted((f"k{number}" for number in range(chance.randint(1, 200))), reverse=order == "descending")
    if order == "shuffled":
        chance.shuffle(keys)
    # Two of the scores tie at one width and not at another.
    scores, weights = [0.9, 0.5, 0.5 - TIE * 0.8, 0.1], [chance.random() ** 4 for _ in range(4)]
    common = {key: chance.choices(scores, weights)[0] for key in keys}
    rankings = [
        [Hit(key, key, score if chance.random() < 0.95 else chance.choice(scores)) for key, score in common.items()]
        for _ in range(4)
    ]
    for found, whole in zip(Rows(rankings, can_filter=can_filter).first_hits(depth), rankings, strict=True):
        for width in (TIE, *NEARBY_TIES):
            assert order_hits(found, width)[:depth] == order_hits(whole, width)[:depth]


def test_a_tie_of_every_row_costs_a_few_hits_even_beyond_the_servers_limit():
    keys = [f"p{number}" for number in range(5000)]
    rankings = [[Hit(key, key, 2.0 if key == own else 1.0) for key in keys] for own in keys[::100]]
    rows = Rows(rankings, most_hits=1024)
    for found, whole in zip(rows.first_hits(50), rankings, strict=True):
        assert order_hits(found)[:50] == order_hits(whole)[:50]
    assert rows.sent < 50 * 150


def test_ties_go_by_key_in_milvus(project, model):
    ids = [f'p"{number}' for number in range(300)]
    random.Random(1).shuffle(ids)
    lines = (json.dumps({"_id": each, "text": "A product and its weight", "kbScope": "shop"}) + "\n" for each in ids)
    project.write("c.jsonl", "".join(lines))
    project.cases(case("a", query="weight"), case("b", query="product", kbScope="shop"))
    project.settings('[corpus]\npath = "c.jsonl"\nchunking = "none"\n')
    for flags in ([], ["--search-mode=dense"]):
        project.run("snapshot", *flags).expect(0)
        assert project.docs("a") == project.docs("b") == sorted(ids)[:10]
