import json


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scored(**groups):
    """Rows with a group and a score, from each group's list of scores."""
    return [{"group": name, "score": value} for name, values in groups.items() for value in values]


def result(report, group, **others):
    (found,) = [r for r in report.results if r.group == group and all(getattr(r, k) == v for k, v in others.items())]
    return found
