import json

import pyarrow
import pyarrow.parquet


async def test_oolong_is_read_from_a_data_set_on_disk(command, project):
    row = {"id": 7, "question": "How many?", "answer": "[3]", "answer_type": "ANSWER_TYPE.NUMERIC"}
    (project / "set/data").mkdir(parents=True)
    table = pyarrow.Table.from_pylist([row | {"context_len": 9, "context_window_text": "a b c"}])
    pyarrow.parquet.write_table(table, project / "set/data/test-00000-of-00001.parquet")
    assert (await command("convert", "oolong", "set", "-o", "tasks"))[0] == 0
    assert json.loads((project / "tasks/tasks.jsonl").read_text()).items() >= {"expected": "3", "id": "7"}.items()
