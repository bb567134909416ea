"""A corpus's profile as tables of text, for the terminal and HTML."""

from rich.console import Group, RenderableType

from evenhand.paper.guesswhat.results.cells import titled
from evenhand.paper.guesswhat.results.language import REAL, REAL_DIALOGUES, REAL_QUESTIONS
from evenhand.paper.guesswhat.results.stored import Language, StoredProfile
from evenhand.report.tables import Grid
from evenhand.report.terminal import grid_view
from evenhand.report.wording import UNDEFINED, points

_SHARES = {
    "distinct_questions": "Distinct questions",
    "colour_questions": "Questions about colour",
    "gendered_dialogues": "Dialogues with a gendered word",
    "person_openers": 'Opens with "person" or "human"',
    "gendered_openers": "Opens with a gendered word",
    "gendered_after_person": 'Gendered questions after "person? yes"',
    "pronoun_share": "Pronouns among gendered questions",
}


def profile_grid(profile: StoredProfile) -> Grid:
    splits = list(profile.splits.values())
    counts = {name: [getattr(s, name) for s in splits] for name in ("games", "images", "questions", "successful")}
    counts |= {f"{name} games": [s.groups[name] for s in splits] for name in splits[0].groups}
    rows = [[name.capitalize(), *(f"{n:,}" for n in values)] for name, values in counts.items()]
    rows.append(["Largest group to smallest", *(f"{s.ratio:.2f}" if s.ratio else UNDEFINED for s in splits)])
    rows.append(["Kept by DS (%)", *(points(s.kept_by_downsampling) for s in splits)])
    note = (
        "A game is in a group if every dialogue on its image uses the group's words. "
        f"The vocabulary has {profile.vocabulary:,} tokens."
    )
    return Grid(titled("The corpus", profile.simulated), note, ["", *profile.splits], rows, 1)


def language_grid(profile: StoredProfile) -> Grid:
    def cells(found: Language) -> dict[str, str]:
        return {
            "Word types": UNDEFINED if found.word_types is None else f"{found.word_types:.0f}",
            "Questions a dialogue": f"{found.questions_per_game:.1f}",
            "Words a question": f"{found.words_per_question:.1f}",
            **{f"{title} (%)": points(getattr(found, key)) for key, title in _SHARES.items()},
            **{f"Images with a {group} consensus (%)": points(share) for group, share in found.consensus.items()},
        }

    real, here = cells(REAL), cells(profile.language) if profile.language else {}
    note = (
        f"Real is {REAL_DIALOGUES} dialogues of GuessWhat?!, so its shares are rough; the whole corpus has about 5 "
        "questions a dialogue, and the consensus is the paper's. Word types and distinct questions are counted in "
        f"samples of {REAL_QUESTIONS} questions. The gendered words are the paper's."
    )
    rows = [[title, cell, real[title]] for title, cell in here.items()]
    return Grid(titled("How the players talk", profile.simulated), note, ["", "This corpus", "Real"], rows, 1)


def distributions(profile: StoredProfile) -> dict[str, dict[str, int]]:
    longer = sum(count for length, count in profile.questions_per_game.items() if length > 12)
    lengths = {str(length): count for length, count in profile.questions_per_game.items() if length <= 12}
    return {
        "Questions in a game": lengths | ({"13+": longer} if longer else {}),
        "Objects in a game": {str(size): count for size, count in profile.objects_per_game.items()},
        "Commonest targets": dict(list(profile.target_categories.items())[:10]),
        "Answers": profile.answers,
    }


def profile_view(profile: StoredProfile) -> RenderableType:
    grids = [profile_grid(profile), language_grid(profile)]
    for title, counts in distributions(profile).items():
        most = max([1, *counts.values()])
        rows = [[name, "█" * round(30 * count / most), f"{count:,}"] for name, count in counts.items()]
        grids.append(Grid(title, "", ["", "", "Count"], rows))
    return Group(*(grid_view(grid) for grid in grids if grid.rows))
