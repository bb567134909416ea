"""Requests a second to a loopback server that takes 100 ms a reply, 32 at a time, as a share of the ideal rate.

python -m benchmarks.endpoint_rate [--rows N] [--concurrency N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import timed
from evenhand.runtime.files import write_lines
from tests.fake_endpoint import FakeEndpoint

DELAY = 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6400)
    parser.add_argument("--concurrency", type=int, default=32)
    options = parser.parse_args()
    rows, concurrency = options.rows, options.concurrency
    server = FakeEndpoint()
    server.delay = DELAY
    with tempfile.TemporaryDirectory() as scratch:
        prompts, out = Path(scratch) / "prompts.jsonl", Path(scratch) / "replies.jsonl"
        write_lines(prompts, ({"prompt": f"Question {number}?"} for number in range(rows)))
        flags = ["--model", "openai:bot", "--base-url", server.url, "--concurrency", concurrency, "--out", out]
        _, seconds, _ = timed([sys.executable, "-m", "evenhand", "generate", prompts, *flags])
        assert len(out.read_text().splitlines()) == len(server.requests) == rows
    server.close()
    asking = server.requests[-1]["time"] + DELAY - server.requests[0]["time"]
    ideal = rows / concurrency * DELAY
    print(f"Ideal: {rows / ideal:.0f} requests/s. At most {server.most_at_once} were open at once.")
    for name, spent in (("First request to last reply", asking), ("Whole process", seconds)):
        print(f"{name}: {rows / spent:.0f} requests/s, {ideal / spent:.0%} of ideal")


if __name__ == "__main__":
    main()
