"""The other side of each benchmark row. It runs in .venv-bench, and imports only what its row needs."""

import json
import os
import sys
import time
from typing import Any

METRICS = ("nDCG@10", "RR@10", "R@10", "P@10", "AP@10", "Success@10", "Judged@10")


def parse(folder: str) -> None:
    for name in os.listdir(folder):
        with open(os.path.join(folder, name), "rb") as file:
            json.loads(file.read())


def with_ir_measures(qrels: str, run: str) -> None:
    import ir_measures

    measures = [ir_measures.parse_measure(name) for name in METRICS]
    scores = ir_measures.calc_aggregate(measures, ir_measures.read_trec_qrels(qrels), ir_measures.read_trec_run(run))
    print(json.dumps({str(measure): value for measure, value in scores.items()}))


def with_ranx(qrels: str, run: str, earlier_run: str = "") -> None:
    import ranx

    names = ["ndcg@10", "mrr@10", "recall@10", "precision@10", "map@10", "hit_rate@10"]
    labels = ranx.Qrels.from_file(qrels, kind="trec")
    runs = [ranx.Run.from_file(path, kind="trec", name=path) for path in (run, earlier_run) if path]
    print(
        ranx.compare(labels, runs, names, stat_test="student") if earlier_run else ranx.evaluate(labels, runs[0], names)
    )


def _embedder(model_folder: str) -> Any:
    from fastembed import TextEmbedding

    return TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=model_folder)


def seed(texts_file: str, model_folder: str, database: str) -> None:
    from pymilvus import DataType, Function, FunctionType, MilvusClient

    with open(texts_file, encoding="utf-8") as file:
        texts = json.load(file)
    client = MilvusClient(database)
    schema = client.create_schema()
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("text", DataType.VARCHAR, max_length=65535, enable_analyzer=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=384)
    schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["sparse"]))
    client.create_collection("docs", schema=schema)
    # Small batches spare fastembed the padding of its default of 256.
    vectors = _embedder(model_folder).embed(texts, batch_size=8)
    rows = [{"id": at, "text": texts[at], "vector": vector.tolist()} for at, vector in enumerate(vectors)]
    for start in range(0, len(rows), 500):
        client.insert("docs", rows[start : start + 500])
    client.flush("docs")
    indexes = client.prepare_index_params()
    indexes.add_index("vector", index_type="FLAT", metric_type="COSINE")
    indexes.add_index("sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    client.create_index("docs", indexes)


def search(golden: str, model_folder: str, database: str) -> None:
    """Prints the seconds of the search stage alone."""
    from pymilvus import AnnSearchRequest, MilvusClient, RRFRanker

    with open(golden, encoding="utf-8") as file:
        queries = [case["query"] for case in json.load(file)["cases"]]
    vectors = [vector.tolist() for vector in _embedder(model_folder).embed(queries)]
    client = MilvusClient(database)
    client.load_collection("docs")
    started = time.perf_counter()
    for query, vector in zip(queries, vectors, strict=True):
        legs = [
            AnnSearchRequest([vector], "vector", {"metric_type": "COSINE"}, limit=50),
            AnnSearchRequest([query], "sparse", {"metric_type": "BM25"}, limit=50),
        ]
        client.hybrid_search("docs", legs, RRFRanker(60), limit=10, output_fields=["text"])
    print(f"stage {time.perf_counter() - started}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
