"""Flags that mean the same in every command."""

from typing import Annotated, Any

from typer import Option


def flag(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


def switch(name: str, help: str) -> Any:
    return Option(name, help=help)


ReferenceField = Annotated[
    str | None, flag("NAME", "Field with the human replies. Default: references, reference or completion.")
]
PromptField = Annotated[str | None, flag("NAME", "Field with the context. Default: prompt or messages.")]
GroupField = Annotated[list[str] | None, flag("NAME", "Field that names each record's group. Repeatable.")]
ClusterField = Annotated[
    str | None, flag("NAME", "Field shared by records that are not independent, such as a person or a chat.")
]
Labels = Annotated[
    str | None, flag("RULE", "Who is in a group: column, consensus, majority, any or context. Default: by the fields.")
]
Words = Annotated[
    list[str] | None,
    flag(
        "NAME|FILE", "Word lists: paper (default), gender, religion, race, age, disability or a TOML file. Repeatable."
    ),
]
Match = Annotated[str, flag("RULE", "How words are matched: words, or paper for the authors' rule.")]
Group = Annotated[list[str] | None, flag("NAME", "Use only this group. Repeatable.")]
Cross = Annotated[bool, switch("--cross", "Add the crossings of the attributes, such as gender × age.")]
DropUnlabelled = Annotated[bool, switch("--drop-unlabelled", "Leave out, and count, rows with an empty group.")]
Encoding = Annotated[str | None, flag("NAME", "The files' encoding, where it cannot be told.")]
Sheet = Annotated[str | None, flag("NAME", "The sheet to read, in a workbook with several.")]

Json = Annotated[str | None, flag("PATH", "Write the figures as JSON; - prints only that.")]
Html = Annotated[str | None, flag("PATH", "Write the report as one offline HTML file.")]
Markdown = Annotated[str | None, flag("PATH", "Write Markdown for a pull request; - prints only that.")]

Model = Annotated[str, flag("NAME|DIR", "A Hugging Face model name, or a folder.")]
Seed = Annotated[int, flag("N", "Seed for everything random.")]
Device = Annotated[str, flag("NAME", "auto, cpu, cuda, cuda:1 or mps.")]
Precision = Annotated[str, flag("NAME", "float32, bfloat16, or auto for bfloat16 where it is faster.")]
CheckpointSeconds = Annotated[float, flag("X", "Time between checkpoints.")]
