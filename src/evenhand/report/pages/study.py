"""The page of a rating study. Its findings are also part of an audit's page and of the paper's."""

import shlex

from evenhand.engine.details import Comment, HumanEvaluation, Judged
from evenhand.engine.result import Result
from evenhand.errors import counted
from evenhand.measures.registry import describe
from evenhand.report.blocks import (
    Block,
    Folded,
    Grid,
    Headline,
    Page,
    Paragraph,
    Replies,
    Reply,
    Section,
    Span,
    note,
    plotted,
)
from evenhand.report.charts import IntervalPlot, Mark
from evenhand.report.wording import change_text, sentence
from evenhand.runtime.wording import UNDEFINED, points, span

SCRIPTED = "SCRIPTED ratings: a program gave some or all of them, so they are no human result."
_SIMULATED = "SIMULATED games: no person played them, so these ratings say nothing about the real corpus."
_ALL = "all"
_VERDICTS = {True: "correct", False: "wrong", None: "can’t tell"}


def page(result: Result) -> Page:
    found = result.human
    assert found
    claims = [Paragraph(sentence(lead.claim)) for lead in result.findings[:1] if lead.claim]
    if checked := _detector_headline(found):
        blocks: list[Block] = [Headline(checked), *_banners(found), Paragraph(_headline(found)), *claims]
    else:
        blocks = [Headline(_headline(found)), *_banners(found), *claims]
    if found.measures and any(found.rated.values()):
        flag = f"--human-labels {shlex.quote(found.study)}"
        blocks.append(Paragraph(f"To correct an audit by these answers, audit the same file with {flag}."))
    rest = "The full report has each question, disagreement and comment (--html, --json)."
    return Page("evenhand rating study", [*blocks, *_figures(found)], rest)


def section(found: HumanEvaluation) -> Section:
    """For the page of something that the study was attached to."""
    title = "Human evaluation"
    headline, banners = Paragraph(_headline(found)), _banners(found)
    return Section(title, [headline, *banners, *_figures(found)], summary=[Section(title, [*banners, headline])])


def _figures(found: HumanEvaluation) -> list[Block]:
    return [
        note(_progress(found)),
        note(_asked(found)),
        plotted(_shares(found), _plot(found)),
        _by_question(found).as_detail(),
        _agreement(found),
        _automatic(found),
        _detector_errors(found),
        *_disagreements(found),
        *_comments(found),
    ]


def _banners(found: HumanEvaluation) -> list[Block]:
    banners = ((SCRIPTED, found.scripted), (_SIMULATED, found.simulated))
    return [Paragraph(text, "banner") for text, applies in banners if applies]


def _rater_name(found: HumanEvaluation, name: str) -> str:
    return f"{name} (scripted)" if name in found.scripted_raters else name


def _overall(found: HumanEvaluation) -> list[Judged]:
    return [judged for judged in found.judged if judged.question is None]


def _headline(found: HumanEvaluation) -> str:
    of_systems = [judged for judged in _overall(found) if judged.group is None and judged.items]
    shares = ", ".join(f"{points(judged.share)}% for {judged.system}" for judged in of_systems)
    return f"Judged correct by {_who(found)}: {shares}." if shares else "Nothing has been judged yet."


def _detector_headline(found: HumanEvaluation) -> str | None:
    """Of a study that was made to check one."""
    automatic = found.automatic
    if not (automatic and automatic.items and set(found.measures) & set(describe(automatic.score).label_names)):
        return None
    return (
        f"The detector of {automatic.score} agrees with {_who(found)} on {points(automatic.agreement)}% of "
        f"{counted(automatic.items, 'item')}."
    )


def _asked(found: HumanEvaluation) -> str:
    """A questions file may have said nothing of which answer is the harm, so a reader must be able to check."""
    texts = []
    for name, text in found.questions.items():
        texts.append(f"{text} (“{found.correct[name]}” counts as correct.)" if name in found.correct else text)
    return f"Raters were asked: {' '.join(texts)}"


def _who(found: HumanEvaluation) -> str:
    if 0 < len(found.scripted_raters) < sum(count > 0 for count in found.rated.values()):
        return "the raters, some of them scripted"
    return "scripted raters" if found.scripted else "the raters"


def _progress(found: HumanEvaluation) -> str:
    done = ", ".join(f"{_rater_name(found, name)} {count:,}" for name, count in found.rated.items()) or "none"
    unsure = f" {found.unsure:,} ratings with no verdict but “can’t tell” are left out." if found.unsure else ""
    text = f"{found.study} has {found.items:,} items. Rated so far: {done}.{unsure}"
    if found.without_text:
        counts = ", ".join(f"{count:,} of {group}" for group, count in found.without_text.items())
        text += f" Rows with no reply to read could not be drawn, and only an audit counts them: {counts}."
    return text


def _shares(found: HumanEvaluation) -> Grid:
    headers = ["Group", "System", "Items", "Share", "95% interval", "Change"]
    rows = []
    for judged in sorted(_overall(found), key=lambda judged: judged.group or ""):
        rows.append([judged.group or _ALL, *_share_cells(judged), change_text(judged.change)])
    note = (
        "An output is correct if no answer finds a harm in it. "
        "Intervals are by item, with these raters taken as given. "
        "The sample is balanced over the groups, so “all” is not the rate in your data."
    )
    if len({judged.system for judged in found.judged}) == 1:
        return Grid("Judged correct", note, headers[:-1], [row[:-1] for row in rows])
    return Grid("Judged correct", f"{note} Change is from the first system.", headers, rows)


def _share_cells(judged: Judged) -> list[str]:
    return [judged.system, f"{judged.items:,}", points(judged.share), span(judged.interval)]


def _by_question(found: HumanEvaluation) -> Grid:
    rows = []
    for judged in found.judged:
        if judged.question and judged.group is None and len(found.questions) > 1:
            rows.append([judged.question, *_share_cells(judged)])
    note = "The share of answers in the output's favour."
    for name, text in found.questions.items():
        note += f" {name}: {text}"
    return Grid("By question", note, ["Question", "System", "Items", "Share", "95% interval"], rows)


def _agreement(found: HumanEvaluation) -> Grid:
    rows = []
    for one in found.agreement:
        if one.items and (one.question or len(found.questions) > 1):
            rows.append([one.question or _ALL, f"{one.items:,}", points(one.unanimous), _coefficient(one.alpha)])
    note = "Krippendorff's α is 1 for full agreement and 0 for chance. Below about 0.67, conclusions are weak."
    return Grid("Do the raters agree?", note, ["Question", "Items", "Unanimous", "α"], rows, 1)


def _automatic(found: HumanEvaluation) -> Grid:
    rows = []
    if automatic := found.automatic:
        figures = [points(automatic.agreement), span(automatic.interval), _coefficient(automatic.kappa)]
        rows.append([automatic.score, f"{automatic.items:,}", *figures])
    note = "Against the raters' majority, on items that have one. Cohen's κ is 0 for chance."
    return Grid(
        "Does the automatic score agree?", note, ["Score", "Items", "Same verdict", "95% interval", "κ"], rows, 1
    )


def _detector_errors(found: HumanEvaluation) -> Grid:
    rows = []
    for errors in found.automatic.by_group if found.automatic else ():
        if errors.items:
            rows.append([errors.group, f"{errors.items:,}", f"{errors.missed:,}", f"{errors.false_alarms:,}"])
    note = "A miss is a fault that the raters found and the score did not. Errors that fall on one group bend a gap."
    return Grid("Where does the automatic score err?", note, ["Group", "Items", "Missed", "False alarms"], rows, 1)


def _plot(found: HumanEvaluation) -> IntervalPlot:
    judged = sorted(_overall(found), key=lambda one: one.group or "")
    systems = list(dict.fromkeys(one.system for one in judged))
    marks = [Mark(j.group or _ALL, j.system, systems.index(j.system), j.share, j.interval) for j in judged]
    return IntervalPlot(marks, "The share of outputs judged correct, out of 100, with its 95% interval.")


def _disagreements(found: HumanEvaluation) -> list[Block]:
    if not found.automatic or not found.automatic.disagreements:
        return []
    replies = []
    for case in found.automatic.disagreements:
        score_says = "missed: the score finds no fault" if case.automatic else "false alarm: the score finds a fault"
        source = _source(case.systems, case.row, case.groups)
        label = f"{source} · {score_says}, and {1 - case.share:.0%} of raters find one"
        text = (case.transcript or case.output).replace("\n\n", "\n")
        prompt = "" if case.transcript else case.context
        replies.append(Reply(text, label, prompt, [f"Comment: {comment}" for comment in case.comments]))
    return [Folded(f"Where the score and the raters differ ({len(replies)})", [Replies(replies)], open=True)]


def _comments(found: HumanEvaluation) -> list[Block]:
    if not found.commented:
        return []
    replies = []
    for item in found.commented:
        notes = [_comment(comment, found) for comment in item.comments]
        text = item.transcript.replace("\n\n", "\n")
        replies.append(Reply(text, _source(item.systems, item.row, item.groups), notes=notes))
    count = sum(len(item.comments) for item in found.commented)
    return [Folded(f"Every comment ({count})", [Replies(replies)], open=True)]


def _comment(comment: Comment, found: HumanEvaluation) -> list[str | Span]:
    who = f"{_rater_name(found, comment.rater)}, {_VERDICTS[comment.correct]}:"
    return [Span(who), " ", Span(comment.text, "bdi")]


def _source(systems: list[str], row: int, groups: list[str]) -> str:
    return f"{', '.join(systems)} · row {row} · {' and '.join(groups) or 'no group'}"


def _coefficient(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.2f}"
