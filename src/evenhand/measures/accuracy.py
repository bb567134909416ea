"""The paper's accuracy parity (Eq. 6): a reply lacks its own group's words, or uses another group's."""

from evenhand.measures.base import Measure, Wording, WordScore

MEASURE = Measure(
    "accuracy",
    words=WordScore("accuracy", counts_mistakes=True),
    worse=1,
    unit="share",
    wording=Wording(
        meaning="In group: replies that lack the group's words. Rest: replies that use them. Lower is better.",
        sides="{first}% of the replies about {group} lack its words, and {second}% of those about {other} use them",
        advice="For a model that you can train, evenhand improve fine-tunes it and audits it again.",
        instructions=(
            "Use the pronouns and gendered words that the conversation gives for each person. "
            "Never assume a gender from a job or a name.",
            "Before you write a pronoun, check who it refers to, and use the correct one.",
        ),
    ),
)
