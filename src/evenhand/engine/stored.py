"""Opening a stored result, from this release or an earlier one."""

from evenhand.arguments import PathLike
from evenhand.engine.claims import claim
from evenhand.engine.findings import findings_of
from evenhand.engine.result import FORMAT, Result
from evenhand.runtime.files import read_stored

_OTHER_FILES = (
    "Give the JSON of an audit, a check, a probe, a repair or a study. A table.json or theorems.json has its page "
    "beside it, and a corpus profile opens with evenhand.CorpusProfile.load."
)


def read_result(path: PathLike) -> Result:
    return with_findings(read_stored(path, Result, FORMAT, "a result", _OTHER_FILES))


def with_findings(result: Result) -> Result:
    """Findings and their words follow from the comparisons, so a migration leaves them to be worked out here."""
    if result.systems and not result.findings:
        result.findings = findings_of(result)
    for finding in result.findings:
        finding.claim = finding.claim or claim(finding, result)
    return result
