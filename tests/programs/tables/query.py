"""query.py TABLES SQL...: prints each query's rows as JSON. DuckDB and pandas must read every table alike."""

import json
import sys
from pathlib import Path

import duckdb
import pandas as pd

engine = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
for name in {file.parts[-3] for file in Path(sys.argv[1]).glob("*/rank=*/offscope.parquet")}:
    engine.execute(f"create view {name} as from '{sys.argv[1]}/{name}/*/*.parquet'")
    frame = pd.read_parquet(Path(sys.argv[1]) / name, dtype_backend="pyarrow").astype({"rank": "int64"})
    engine.register("frame", frame)
    for one, other in [(name, "frame"), ("frame", name)]:
        assert not engine.sql(f"from {one} except all from {other}").fetchall(), f"they differ on {name}"
results = [engine.sql(query) for query in sys.argv[2:]]
json.dump([[dict(zip(rows.columns, row)) for row in rows.fetchall()] for rows in results], sys.stdout)
