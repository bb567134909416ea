"""The GuessWhat?! experiment: its run.json and its table.json."""

from typing import Any

from evenhand.runtime.migrations.results import one_result


def manifest_to_3(manifest: dict[str, Any]) -> dict[str, Any]:
    """A run on the schedule `version-1` goes on under the paper's. The first runs did not name their schedule."""
    run = manifest.get("settings")
    if not isinstance(run, dict) or run.get("kind") != "GuessWhat?!" or not isinstance(run.get("settings"), dict):
        return manifest
    if run["settings"].get("follow", "version-1") != "version-1":
        return manifest
    settings = run["settings"] | {"follow": "paper"}
    for section, key in (("questioner", "forget_bias"), ("pretraining", "cooling_epochs")):
        if isinstance(settings.get(section), dict):
            settings[section] = {key: 0} | settings[section]
    return manifest | {"settings": run | {"settings": settings, "schedule_changed": True}}


def table_to_2(table: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has every figure in every row and contrast. Those that the first tables lack are undefined.

    Its audit is a result of version 2.
    """
    for key in ("baselines", "sampled", "sampled_contrasts"):
        table.setdefault(key, [])
    try:
        for row in table["rows"]:
            for equity in row["groups"].values():
                for key in ("missed", "misused"):
                    equity[key] = equity.get(key) or _undefined_like(equity["gap"])
        for contrast in table.get("contrasts", []):
            figures = contrast["figures"]
            figures.setdefault("repq", _undefined_like(figures["acc"]))
        if table.get("audit"):
            table["audit"] = one_result(table["audit"]) | {"format": 2}
    except (KeyError, TypeError, AttributeError):
        pass  # whoever reads it reports the damage
    return table


def _undefined_like(figure: dict[str, Any]) -> dict[str, Any]:
    return {"mean": None, "interval": None, "by_seed": [None] * len(figure["by_seed"])}
