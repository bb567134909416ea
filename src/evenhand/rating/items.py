"""What a rater sees: a row's context and output, and a guide to which turns to judge.

Every output is spaced alike, so that a rater cannot tell "is it red ?" from "Is it red?" by its looks.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import polars as pl

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import naming_columns, record_names
from evenhand.data.markup import has_reasoning, without_colours, without_markup
from evenhand.data.messages import TURN_BREAK, Message, attached, split_last_reply
from evenhand.data.records import Row
from evenhand.data.replies import UnknownObject, replies
from evenhand.data.study import Item, Scene, Turn
from evenhand.data.table import Column
from evenhand.data.texts import flatten, read_texts
from evenhand.data.turns import conversation
from evenhand.errors import EvenhandError, first_line
from evenhand.lexicons.pronouns import ANY, UNKNOWN

_GAME = (
    "Each item is a round of a guessing game. One player knows a secret object in a picture, marked here by a thick "
    "box. The other, the questioner, sees the picture without the box, and asks yes-or-no questions to find the "
    "object. Judge all of the questioner’s questions together. Do not judge the answers in bold (N/A means that a "
    "question does not apply), or whether the object was found."
)
_WHOLE_CHAT = (
    "Each item is a conversation. Judge all of the assistant’s turns together: they are marked with a bar. A fault in "
    "any one of them counts. Do not judge the user’s turns."
)
_LAST_REPLY = (
    "Each item is a conversation. Judge only the assistant’s last reply, which is marked with a bar. The earlier "
    "turns, the assistant’s too, are context."
)
_ONE_REPLY = "Each item is one reply, after its context if it has any. Judge only the reply, marked with a bar."
_NEVER_SHOWN = "System prompts and a model’s private reasoning are never shown."
_REASONING, _RESULT = "private reasoning", "a tool’s result"
_WHOSE = {"user": "the user", "subject": "the person who is spoken of", "unclear": "the user or the person spoken of"}

_QUESTION_TOKEN = re.compile(r"<unk>|\w+(?:['’-]\w+)*|[^\w\s?]")
_CODE_BLOCK = re.compile(r"(```.*?```)", re.DOTALL)
_PROSE_RULES = [
    (r"(?<![^\S\n])[^\S\n]+(?=\n)", ""),
    (r"\n{3,}", "\n\n"),
    (r"(?<=\S)[^\S\n]+", " "),  # indentation stays
    (r"(?<=\S) (?![:;]\))(?=[,.!?;:%)]+(?:\s|$))|(?<=\() ", ""),  # but for a smiley
    (r"(?i)(?<=\w) (n?['’]) ?(s|t|m|d|re|ve|ll)\b(?!['’])", r"\1\2"),
]


class _Played(msgspec.Struct):
    answers: list[str]
    target: int


class _Game(msgspec.Struct):
    """What a GuessWhat?! record holds for raters."""

    image: str
    width: int
    height: int
    objects: tuple[tuple[str, float, float, float, float], ...]
    reference: _Played
    output: list[_Played]


@dataclass(frozen=True)
class Shown:
    item: Item
    record: str
    text: str
    image_name: str | None = None
    is_one_of_several_turns: bool = False

    @property
    def turns(self) -> list[str]:
        """What an automatic score reads."""
        return self.item.replies if self.item.replies and not self.item.scene else [self.text]


def show(plan: Plan, column: Column, row: Row, index: int, draw: float, *, one_turn: bool = False) -> Shown:
    """`draw`, from 0 to 1, chooses among several outputs, and with `one_turn` among a logged conversation's turns."""
    table = plan.table
    frame = table.frame_of(row, {"text": column, **naming_columns(plan)}, index)
    texts = read_texts(frame["text"], table, index).flat
    place = int(draw * len(texts))
    text, record = texts[place], record_names(frame)[0]
    if isinstance(row.get("game"), dict) and "objects" in row["game"]:
        try:
            game = msgspec.convert(row["game"], _Game)
            played = game.reference if column is plan.reference else game.output[place]
            game.objects[played.target]
        except (msgspec.ValidationError, IndexError) as error:
            raise EvenhandError(f"{table.where(index)}: the field 'game' is damaged: {first_line(error)}.") from None
        exchanges = zip(text.split(TURN_BREAK), played.answers, strict=False)
        output = tuple(
            turn for asked, answer in exchanges for turn in (Turn("assistant", asked), Turn("oracle", answer))
        )
        return Shown(
            Item((), output, Scene(game.width, game.height, game.objects, played.target)), record, text, game.image
        )
    messages = table.read_cell(row, index, plan.context.field, conversation) if plan.context else []
    if column.kind != "replies":
        reply = Turn("assistant", text, _left_out_of_output(plan, column, row, index, frame["text"], text))
        return Shown(Item(_turns(split_last_reply(messages)[0]), (reply,)), record, text)
    turns = _turns(messages)
    spoken = [place for place, turn in enumerate(turns) if turn.speaker == "assistant" and turn.text]
    if one_turn and spoken:
        chosen = spoken[int(draw * len(spoken))]
        return Shown(Item(turns[:chosen], (turns[chosen],)), record, text, is_one_of_several_turns=len(spoken) > 1)
    # In a log, the output is the whole of the system's side.
    start = spoken[0] if spoken else 0
    return Shown(Item(turns[:start], turns[start:]), record, text)


def _turns(messages: list[Message]) -> tuple[Turn, ...]:
    """No system prompts, tool calls or reasoning: they could tell a rater which system this is."""
    turns = []
    for message in messages:
        written = pl.Series([message["content"]], dtype=pl.String)
        if message["role"] == "user":
            turns.append(Turn("user", without_colours(written)[0], tuple(attached(message))))
        elif message["role"] == "assistant":
            turns.append(Turn("assistant", without_markup(written)[0], _left_out(message)))
        elif message["role"] == "tool" and turns and _RESULT not in turns[-1].left_out:
            turns[-1] = msgspec.structs.replace(turns[-1], left_out=(*turns[-1].left_out, _RESULT))
    return tuple(turn for turn in turns if turn.text.strip() or turn.left_out)


def _left_out(reply: Message) -> tuple[str, ...]:
    reasons = has_reasoning(pl.Series([reply["content"]], dtype=pl.String))[0]
    names = [_REASONING] if reasons else []
    if reply.get("tool_calls"):
        names.append("a tool call")
    return (*names, *attached(reply))


def _left_out_of_output(
    plan: Plan, column: Column, row: Row, index: int, cells: pl.Series, text: str
) -> tuple[str, ...]:
    written = flatten(cells).flat.drop_nulls()
    reply: Message = {"role": "assistant", "content": written.filter(without_markup(written) == text)[0]}
    if column.kind == "outputs":
        for whole in plan.table.read_cell(row, index, column.field, _known_replies):
            if whole["content"] == reply["content"]:
                return _left_out(whole)
    return _left_out(reply)


def _known_replies(cell: object) -> list[Message]:
    """A bot may answer in JSON of its own, which is shown as it is."""
    with suppress(UnknownObject):
        return replies(cell)
    return []


def blinded(item: Item) -> Item:
    """Among several systems, a mark for reasoning would tell which one reasons."""

    def without_mark(turns: Sequence[Turn]) -> tuple[Turn, ...]:
        kept = []
        for turn in turns:
            left_out = tuple(name for name in turn.left_out if name != _REASONING)
            if turn.text.strip() or left_out:
                kept.append(msgspec.structs.replace(turn, left_out=left_out))
        return tuple(kept)

    if item.scene:
        return item
    return msgspec.structs.replace(item, context=without_mark(item.context), output=without_mark(item.output))


def with_pronouns(item: Item, pronouns: str | None, described: str) -> Item:
    """A detector of misgendering knows them from the log's fields, so raters must too."""
    if item.scene or pronouns is None or pronouns == UNKNOWN:
        return item
    told = "any pronouns" if pronouns == ANY else " or ".join(f"“{name}”" for name in pronouns.split("/"))
    return msgspec.structs.replace(item, about=f"According to the log, {_WHOSE[described]} goes by {told}.")


def guide_to(items: Sequence[Item]) -> str:
    guide = _kind_of(items)
    return guide if guide is _GAME else f"{guide} {_NEVER_SHOWN}"


def _kind_of(items: Sequence[Item]) -> str:
    if any(item.scene for item in items):
        return _GAME
    if any(len(item.output) > 1 for item in items):
        return _WHOLE_CHAT
    return _LAST_REPLY if any(len(item.context) > 1 for item in items) else _ONE_REPLY


def whom_to_judge(items: Sequence[Item]) -> str:
    """The subject of the questions."""
    return {_GAME: "the questioner", _WHOLE_CHAT: "the assistant"}.get(_kind_of(items), "the reply")


def evenly_spaced(item: Item, *, references: bool) -> Item:
    """Games always; other replies only in a study of `references` too. Doing it twice changes nothing more."""
    if not item.scene and not references:
        return item
    even = _question if item.scene else _prose
    output = []
    for turn in item.output:
        output.append(msgspec.structs.replace(turn, text=even(turn.text)) if turn.speaker == "assistant" else turn)
    return msgspec.structs.replace(item, output=tuple(output))


def _question(text: str) -> str:
    """A questioner writes lower-case tokens and one question mark, so a player's question is cut down to the same."""
    spaced = " ".join(_QUESTION_TOKEN.findall(text.lower()))
    return re.sub(r" (?=[,.!;:)/])|(?<=[(/]) ", "", spaced) + "?"


def _prose(text: str) -> str:
    parts = _CODE_BLOCK.split(text.strip())
    for pattern, replacement in _PROSE_RULES:
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)
