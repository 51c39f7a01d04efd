import json
import random
import re

import ir_measures
import pytest

from support import Project, case


@pytest.mark.parametrize("seed", range(3))
def test_other_tools_get_ragsnaps_figures_and_the_export_comes_back(project, tmp_path, seed):
    chance = random.Random(seed)
    pool = ["a b.md", "a%20b.md", "tab\there", "#hash", "007", "中\u3000文", *"cdefghijklm"]
    entries = [
        case(f"# {n}", {doc: chance.randint(0, 3) for doc in chance.sample(pool, 4)} | {"z": 1}) for n in range(30)
    ]
    project.cases(*entries, case("off", None, expectFound=False))
    log = [{"caseId": entry["caseId"], "results": chance.choices(pool, k=n % 15)} for n, entry in enumerate(entries)]
    project.run("import", project.write("log.json", json.dumps([*log, {"caseId": "off", "results": ["c"]}]))).expect(0)
    project.run("eval").expect(1)
    folder, ours = tmp_path / "trec", project.json("reports/latest.json")["metrics"]
    project.run("export", "--to", folder).expect(0, "30 cases")
    qrels, run = (
        ir_measures.read_trec_qrels(str(folder / "qrels.txt")),
        ir_measures.read_trec_run(str(folder / "run.txt")),
    )
    theirs = ir_measures.calc_aggregate(map(ir_measures.parse_measure, ours), qrels, run)
    assert {str(measure): value for measure, value in theirs.items()} == pytest.approx(ours, abs=1e-6)

    again = Project(tmp_path / "again")
    again.run("import", folder).expect(0)
    again.run("import", folder / "run.txt").expect(0)
    again.run("eval").expect(1)
    expected = {key: row for key, row in project.results().items() if key != "off"}
    for row in (row for row in expected.values() if "reason" in row):
        # A run lists documents, so it cannot tell how many blocks they came in.
        row["reason"] = re.sub(r" \(the \d+ passages .*\)", "", row["reason"])
    assert again.results() == expected


def test_export_keeps_someone_elses_qrels(project):
    project.cases(case("q")).fixture("q", "a")
    project.write("trec/qrels.txt", "1 0 theirs 1\n")
    project.run("export", "--to", project.root / "trec").expect(2, "not from an earlier export")
    for _ in range(2):
        project.run("export").expect(0)
