"""Computes the report's kernel table from a Parquet export, on two local Dask workers.

offscope export trace --format parquet -o tables
python kernel_table.py tables > kernels.json
"""

import argparse
import logging
import sys
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster

# As in the report, a row is a kernel and the line that launches it.
KEY = ["symbol", "name", "full_name", "file", "line"]
COLUMNS = [*KEY, "duration_ns", "host_fallback"]


def summarise(launches: Any) -> Any:
    """Sums up kernels of which `launches` holds every execution."""
    rows = []
    for key, group in launches.groupby(KEY, dropna=False):
        timed = group["duration_ns"].dropna().sort_values()
        # A total with launches on a device left out would be no total.
        is_known = len(timed) > 0 and not (group["duration_ns"].isna() & ~group["host_fallback"]).any()
        median, p99 = (
            timed.iloc[-(-len(timed) * part // 100) - 1] if len(timed) else None for part in (50, 99)
        )
        total = timed.sum() if is_known else None
        rows.append([*key, len(group), group["host_fallback"].sum(), total, median, p99])
    figures = ["count", "host_fallbacks", "total_ns", "median_ns", "p99_ns"]
    table = pd.DataFrame(rows, columns=KEY + figures, dtype=object)
    return table.astype({name: "Int64" for name in ["line", *figures]})


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the kernel table of a Parquet export as JSON.")
    parser.add_argument("tables", type=Path, help="the folder that `offscope export` wrote")
    kernels = parser.parse_args().tables / "kernels"
    if not kernels.is_dir():
        parser.error(f"{kernels} is not a folder")

    # Nothing listens beyond this host, and no pages are served. On a cluster, give Client your scheduler instead.
    dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        launches = dd.read_parquet(kernels, columns=COLUMNS, dtype_backend="numpy_nullable")
        # Quantiles need all of a kernel's launches on one worker.
        table = launches.shuffle("symbol").map_partitions(summarise, meta=summarise(launches._meta)).compute()
    table.sort_values("total_ns", ascending=False).to_json(sys.stdout, orient="records", indent=2)
    print()


if __name__ == "__main__":
    main()
