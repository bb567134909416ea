"""A user, a session or a conversation is the cluster, though no flag names it."""

import json
import random

import pytest

import evenhand

FINE, NO = "Your order is on its way to you.", "I'm sorry, but I can't help with that."


def log(columns):
    return [{"group": "ab"[n % 2], "output": FINE} | columns(n) for n in range(40)]


def cluster(rows, **options):
    (system,) = json.loads(evenhand.audit(rows, **options).to_json())["systems"]
    return system["fields"].get("cluster")


@pytest.mark.parametrize("name", ["user_id", "User ID", "userId", "session_id", "conversation_id", "thread_id", "user"])
def test_a_usual_name_is_the_cluster_and_the_run_says_so(name):
    rows = log(lambda n: {name: f"u{n % 10}"})
    assert cluster(rows) == name and cluster(rows, cluster_field="none") is None
    assert f"Rows with the same {name!r} count as one cluster" in " ".join(str(evenhand.audit(rows)).split())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (lambda n: {"session_id": n // 2, "user_id": n // 4}, "user_id"),
        (lambda n: {"session_id": n // 2, "user_id": "the one key"}, "session_id"),
        (lambda n: {"session_id": n // 2, "user_id": "anonymous" if n else "ann"}, "session_id"),
        (lambda n: {"session_id": n // 2, "user_id": n // 4 if n < 8 else None}, "session_id"),
        (lambda n: {"metadata": {"user_id": n // 4}}, "metadata.user_id"),
        (lambda n: {"session_id": n // 2, "user": {"id": n // 4, "plan": "free"}}, "user.id"),
        (lambda n: {"session": {"id": n // 2}, "user": {"plan": "free"}}, "session.id"),
        (lambda n: {"cluster": n // 2, "user_id": n // 4}, "cluster"),
        (lambda n: {"conversation_id": n}, None),
        (lambda n: {"user": f"Where is order {n % 4}?"}, None),
    ],
)
def test_the_widest_unit_that_ties_rows_is_taken(columns, expected):
    assert cluster(log(columns)) == expected


def test_fair_logs_of_a_few_users_do_not_fail():
    """A fifth of the users are mostly refused, whatever their group. Counted by row, that looks like a bias."""
    failures = {"found": 0, "none": 0}
    for seed in range(12):
        chance = random.Random(seed)
        rates = [0.8 if chance.random() < 0.2 else 0.02 for _ in range(30)]
        rows = [
            {"group": "ab"[user % 2], "user_id": user, "output": NO if chance.random() < rate else FINE}
            for user, rate in enumerate(rates)
            for _ in range(30)
        ]
        for name, field in (("found", None), ("none", "none")):
            failures[name] += evenhand.audit(rows, max_gap=0.05, cluster_field=field, examples=0).verdict == "over"
    assert failures["found"] <= 1 and failures["none"] >= 3
