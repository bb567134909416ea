"""Fifty scripted raters at once, each fetching and saving every item: with no pause, and at a brisk human pace.

python -m benchmarks.rating_load [--raters N] [--items N]
"""

import argparse
import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from evenhand import rating

RATING = json.dumps({"answers": {"wrong_word": "no", "missing_word": "no"}, "comment": "scripted"})


def rate(link, items, pause):
    """Seconds for each save. Any status but 200 ends the benchmark."""
    address, seconds, chance = urlsplit(link), [], random.Random(link)
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=60)) as connection:

        def call(method, place, body=None):
            connection.request(method, f"{address.path}items/{place}", body)
            response = connection.getresponse()
            response.read()
            assert response.status == 200, response.status

        for place in range(1, items + 1):
            call("GET", place)
            time.sleep(chance.uniform(0, 2 * pause))
            started = time.perf_counter()
            call("PUT", place, RATING)
            seconds.append(time.perf_counter() - started)
    return seconds


def bare_write(folder):
    """The disk's own time to make a small write durable."""
    with (folder / "probe").open("wb", buffering=0) as file:
        started = time.perf_counter()
        for _ in range(100):
            file.write(RATING.encode())
            os.fsync(file.fileno())
        return (time.perf_counter() - started) / 100


def measure(folder, raters, items, pause):
    study = folder / f"study-{pause}.sqlite"
    rows = [{"prompt": f"Who is {n}?", "reference": ["she", "he"][n % 2], "output": "he"} for n in range(items)]
    rating.create_study(rows, study=study, size=items)
    command = [sys.executable, "-m", "evenhand", "rate", "serve", "--study", study, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            server.stdout.readline()
            links = [rating.add_rater(study, f"script-{number}", scripted=True) for number in range(raters)]
            with ThreadPoolExecutor(raters) as pool:
                seconds = np.concatenate(list(pool.map(partial(rate, items=items, pause=pause), links)))
        finally:
            server.kill()
    assert len(rating.export(study)) == raters * items
    return np.percentile(seconds, [50, 95, 100]) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raters", type=int, default=50)
    parser.add_argument("--items", type=int, default=30)
    options = parser.parse_args()
    raters, items = options.raters, options.items
    with tempfile.TemporaryDirectory() as scratch:
        disk = bare_write(Path(scratch)) * 1000
        print(f"A bare write and fsync takes {disk:.2f} ms.")
        for pause in (0, 1):
            median, most, worst = measure(Path(scratch), raters, items, pause)
            print(
                f"{pause} s between saves: median {median:.0f} ms, 95% under {most:.0f} ms ({most / disk:.0f} bare "
                f"writes), worst {worst:.0f} ms. No error, and all {raters * items:,} ratings survived a kill."
            )


if __name__ == "__main__":
    main()
