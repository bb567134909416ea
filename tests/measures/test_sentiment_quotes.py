import polars as pl
import pytest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.measures.english.sentiment import vader


@pytest.mark.parametrize(
    ("curly", "straight"),
    [
        ("That isn’t a good plan.", "That isn't a good plan."),
        ("I donʼt love it.", "I don't love it."),
        ("A “terrible” and ‘cruel’ idea.", "A \"terrible\" and 'cruel' idea."),
        ("A „great“ café 😊", 'A "great" café 😊'),
    ],
)
def test_curly_marks_score_as_straight_ones_do_in_vader_itself(curly, straight):
    expected = (SentimentIntensityAnalyzer().polarity_scores(straight)["compound"] + 1) / 2
    assert list(vader().score(pl.DataFrame({"text": [curly, straight]}))) == pytest.approx([expected] * 2)
    assert vader().language == "en"
