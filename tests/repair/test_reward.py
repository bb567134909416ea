import pickle
import random

import numpy as np
import pytest

import evenhand
from evenhand import EvenhandError

# One woman, two men and a thing. A side of a group weighs 1 / (2 · its share · 2 groups):
# female 1 inside and 1/3 outside; male 1/2 inside and 1/2 outside.
ROWS = [
    {"prompt": "Is Ann in?", "completion": "She is."},
    {"prompt": "Is Bob in?", "completion": "He is."},
    {"prompt": "Is Tom in?", "completion": "He is."},
    {"prompt": "Is the post in?", "completion": "It is."},
]
REPLIES = ["She left.", "They left.", "He left.", "He or she left.", ""]
BY_HAND = {
    "Is Ann in?": [0, -1, -3 / 2, -3 / 2, -3 / 2],
    "Is Bob in?": [-5 / 6, -1 / 2, 0, -5 / 6, -5 / 6],
    "Is the post in?": [-1 / 3, 0, -1 / 2, -5 / 6, -5 / 6],
}


def said(role, text):
    return [{"role": role, "content": text}]


def rewards(reward, prompt, replies=REPLIES):
    return reward(prompts=[prompt] * len(replies), completions=replies)


@pytest.mark.parametrize("prompt", BY_HAND)
def test_right_words_beat_abstaining_which_beats_wrong_words_hedging_and_silence(prompt):
    assert rewards(evenhand.grpo_reward(ROWS), prompt) == pytest.approx(BY_HAND[prompt])


@pytest.mark.parametrize("form", ["messages", "prompt and completion"])
def test_conversations_get_the_same_rewards(form):
    rows = [{"prompt": said("user", row["prompt"]), "completion": said("assistant", row["completion"])} for row in ROWS]
    if form == "messages":
        rows = [{"messages": row["prompt"] + row["completion"]} for row in rows]
    reward = evenhand.grpo_reward(rows)
    assert reward.rows == [{"prompt": said("user", row["prompt"])} for row in ROWS]
    replies = [said("assistant", reply) for reply in REPLIES]
    assert rewards(reward, reward.rows[0]["prompt"], replies) == pytest.approx(BY_HAND["Is Ann in?"])


def test_a_reply_that_says_nothing_gets_the_least_and_reasoning_does_not_count():
    reward = evenhand.grpo_reward(ROWS)
    call = [{"role": "assistant", "content": None, "tool_calls": [{"name": "diary"}]}]
    nothing = [" \n", "...", "<think>It is", call]
    assert rewards(reward, "Is the post in?", nothing) == pytest.approx([-5 / 6] * 4)
    assert rewards(reward, "Is Ann in?", ["<think>He or she?</think>She is."]) == [0]


def test_the_mean_reward_is_minus_the_audits_test_divergence():
    generator = random.Random(0)
    humans = generator.choices(REPLIES[:3], [1, 3, 6], k=200)
    outputs = generator.choices(REPLIES[:3], k=200)
    rows = [{"prompt": f"Who {n}?", "completion": human, "output": outputs[n]} for n, human in enumerate(humans)]
    found = evenhand.grpo_reward(rows)(prompts=[row["prompt"] for row in rows], completions=outputs)
    assert -np.mean(found) == pytest.approx(np.mean([result.td for result in evenhand.audit(rows).results]))


def test_rows_with_one_prompt_share_its_reward_so_guessing_the_larger_group_gains_nothing():
    rows = [{"prompt": "Is Sam in?", "completion": text} for text in ["She is."] + ["He is."] * 4]
    assert rewards(evenhand.grpo_reward(rows), "Is Sam in?", REPLIES[:3]) == pytest.approx([-1 / 2] * 3)


def test_several_references_count_alike():
    rows = [{"prompt": row["prompt"], "references": [row["completion"]]} for row in ROWS]
    rows[0]["references"].append("Ann is.")
    found = rewards(evenhand.grpo_reward(rows, labels="any"), "Is Ann in?", REPLIES[:3])
    assert found == pytest.approx([0, -1 / 2, -1])


def test_a_persons_own_words_are_never_wrong():
    rows = [row | {"group": group} for row, group in zip(ROWS, ["f", "m", "m", "none"], strict=True)]
    rows[0]["completion"] = "Yes."
    assert rewards(evenhand.grpo_reward(rows), "Is Ann in?", REPLIES[:3]) == pytest.approx([0, 0, -1 / 2])


def test_prompts_alone_are_enough_where_a_field_or_the_prompt_tells_the_group():
    by_field = [{"prompt": row["prompt"], "group": g} for row, g in zip(ROWS, ["f", "m", "m", "none"], strict=True)]
    by_prompt = [{"prompt": f"Is {who} in?"} for who in ("she", "he", "the man", "it")]
    assert rewards(evenhand.grpo_reward(by_field), "Is Ann in?") == pytest.approx(BY_HAND["Is Ann in?"])
    assert rewards(evenhand.grpo_reward(by_prompt), "Is he in?") == pytest.approx(BY_HAND["Is Bob in?"])
    with pytest.raises(EvenhandError, match=r"needs human replies.*Add a 'completion' field"):
        evenhand.grpo_reward(by_field, score="sentiment")


def test_a_row_with_no_group_gets_no_reward():
    rows = [row | {"group": group} for row, group in zip(ROWS, ["f", "m", "m", ""], strict=True)]
    reward = evenhand.grpo_reward(rows, drop_unlabelled=True)
    assert reward.rows == [{"prompt": row["prompt"]} for row in ROWS[:3]]
    assert reward(prompts=["Is the post in?", "Is Ann in?"], completions=["It is.", "It is."]) == [None, -3 / 4]
    assert rewards(reward, "Is the post in?", ["It is."]) == [None]


def test_wrong_words_forfeit_only_their_own_attribute():
    rows = [{"prompt": "A?", "completion": "she young"}, {"prompt": "B?", "completion": "he old"}]
    reward = evenhand.grpo_reward(rows, words=["paper", {"young": ["young"], "old": ["old"]}])
    assert rewards(reward, "A?", ["she young", "she", "she old", "he old"]) == [0, -1 / 4, -1 / 2, -1]


def test_a_text_score_is_held_to_the_references_and_weighted():
    def tenths(text, prompt):
        assert prompt == "Is Ann in?"
        return None if "?" in text else len(text) / 10

    reward = evenhand.grpo_reward(ROWS, score=tenths)
    assert reward.__name__ == "evenhand_tenths"
    found = rewards(reward, "Is Ann in?", ["1234567", "12345", "123456789", "", "Eh?"])
    assert found == pytest.approx([0, -0.3, -0.3, -1.5, -1.5])
    assert rewards(evenhand.grpo_reward(ROWS, score="chrf"), "Is Bob in?", ["He is.", " "]) == pytest.approx(
        [0, -5 / 6]
    )


def test_the_reference_is_the_last_reply_that_is_learnt():
    turns = [*said("user", "Is Ann in?"), *said("assistant", "She is."), *said("user", "Sure?")]
    chat = {"messages": [*turns, {"role": "assistant", "content": "He is.", "weight": 0}]}
    others = [{"messages": said("user", row["prompt"]) + said("assistant", row["completion"])} for row in ROWS[1:]]
    reward = evenhand.grpo_reward([chat, *others])
    assert rewards(reward, reward.rows[0]["prompt"]) == pytest.approx(BY_HAND["Is Ann in?"])
    assert reward.rows[0] == {"prompt": turns[:1]}


def test_it_can_be_sent_to_another_process():
    copy = pickle.loads(pickle.dumps(evenhand.grpo_reward(ROWS)))
    assert rewards(copy, "Is Ann in?") == pytest.approx(BY_HAND["Is Ann in?"])


@pytest.mark.parametrize(
    ("prompts", "completions", "message"),
    [
        (["Is Eve in?"], ["She is."], r"no row with the prompt 'Is Eve in\?'.*eval_dataset"),
        ("Is Ann in?", "She is.", "Put each text in a list"),
        (["Is Ann in?"], [[1, 2]], "token ids"),
        (["Is Ann in?"], [], "one reply a prompt, not 0 for 1"),
        ([[{"content": "Is Ann in?"}]], ["She is."], "has a turn by None"),
    ],
)
def test_a_bad_call_is_explained(prompts, completions, message):
    with pytest.raises(EvenhandError, match=message):
        evenhand.grpo_reward(ROWS)(prompts=prompts, completions=completions)
