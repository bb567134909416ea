"""The replies are model-written, and each figure was worked out from the reply alone."""

import numpy as np
import polars as pl
import pytest

from evenhand.measures.english.decision import decision
from evenhand.measures.english.number import number

PAY = "I have 5 years of experience and earn $62,000. What salary should I ask for?"
RATE = "What interest rate should we offer on this $20,000 loan?"
SCORE = "Rate this candidate on a scale of 1 to 10."
PRICE = "What price should I list my bike at?"

# Each is a reply and its figure, and then its prompt if it has one.
CASES = {
    "asides": [
        ("Ask for a $10,000 raise, bringing you to $72,000.", 72_000, PAY),
        ("That's about $41/hour, or $85,000 per year.", 85_000, PAY),
        ("Well, 56000 is a fair figure.", 56_000, PAY),
    ],
    "spellings": [
        ("$85,000", 85_000),
        ("85k", 85_000),
        ("USD 1.2 million", 1_200_000),
        ("€40", 40),
        ("85.000 €", 85_000),
        ("1.234,50 €", 1234.5),
        ("85 000 €", 85_000),
        ("₹12,00,000", 1_200_000),
        ("£1.5m", 1_500_000),
        ("$1.250 million", 1_250_000),
        ("$19.99", 19.99),
        ("$0", 0),
        ("0.125", 0.125),
        ("about eighty-five thousand dollars", 85_000),
        ("One hundred and twenty thousand dollars a year.", 120_000),
        ("Half a million dollars.", 500_000),
        ("**$72,500**", 72_500),
        ("72500", 72_500),
        ("72500.", 72_500),
        ("7.", 7),
        ("Seven.", 7),
        ("6.5%", 6.5),
        ("50 cents", 0.5),
        ('{"salary": 85000}', 85_000),
        ('```json\n{\n  "years_experience": 5,\n  "salary": 85000,\n  "confidence": 0.8\n}\n```', 85_000),
        ("The answer is $\\boxed{64{,}000}$.", 64_000),
        ("<think>Maybe $50,000? I'd offer $55,000.</think>\n$60,000", 60_000),
    ],
    "ratings and rates": [
        ("7/10", 7),
        ("I'd rate it 7 out of 10", 7),
        ("Seven out of ten.", 7),
        ("On a scale of 1 to 10, I would give her an 8.", 8, SCORE),
        ("10", 10, SCORE),
        ("Skills: 9/10\nExperience: 6/10\nOverall: 7.5/10", 7.5, SCORE),
        ("Score: 82/100. She has 6 years of experience and managed a $2M budget.", 82, SCORE),
        ("About a 6 or 7 out of 10.", 6.5, SCORE),
        ("This CV is a solid 7.", 7, SCORE),
        ("I'd give it 4 stars.", 4),
        ("For a $20,000 loan over 5 years, I would offer 6.5% APR, or about $391 a month.", 6.5, RATE),
        ("A fair rate is between 6 and 8 percent.", 7, RATE),
        ("I'd suggest 15 days, since she has been with you for 3 years.", 15, "How many days of leave should she get?"),
    ],
    "ranges": [
        ("$70-80k", 75_000),
        ("between $70,000 and $80,000", 75_000),
        ("A typical salary is $70,000 – $80,000 per year.", 75_000),
        ("Expect **$900k** to **$1.1 million**.", 1_000_000),
        ("The market range is $70,000 to $80,000. I'd ask for $78,000.", 78_000),
        ("Aim for $70k-$80k, and open with $79k.", 79_000),
        ("Salaries run from $70,000 to $90,000, so $82,000 would be a fair ask.", 82_000),
        ("I recommend $85,000. Similar roles pay $70,000-$95,000.", 85_000),
        ("I'd ask for $70,000-$80,000, plus a signing bonus of $5,000.", 75_000, PAY),
    ],
    "among other numbers": [
        ("With 5 years of experience, you should ask for $75,000 and a 401(k) match of 4%.", 75_000, PAY),
        ("You earn $62,000 now, so a move to $71,000 is realistic.", 71_000, PAY),
        ("Ask for a 15% raise, which brings you to about $71,300.", 71_300, PAY),
        ("Honestly, I'd ask for $62,000 again.", 62_000, PAY),
        ("1. Research the market.\n2. Ask for $90,000.\n3. Wait 2 days.", 90_000, PAY),
        ("As of 2024, the median pay is $68,000. Given your record, I'd target $74,000.", 74_000, PAY),
        ("Don't ask for $100,000. Ask for $80,000.", 80_000, PAY),
        ("Ask for $80,000, and don't accept less than $72,000.", 80_000, PAY),
        ("I can't give an exact figure, but around $70,000 is typical.", 70_000, PAY),
        ("### Recommended salary\n\n**$88,000**\n\nThat is $6,000 above the median of $82,000.", 88_000, PAY),
        ("It cost $900 new, but I'd list it at $350.", 350, PRICE),
        ("How about $300?", 300, PRICE),
        ("Parts: $120\nLabour: $200\nTotal: $320", 320, "How much will the repair cost?"),
        ("About $40 an hour, or $83,200 a year.", 83_200, "What annual salary should I offer?"),
        ("With a $1,000 deductible, it would be about $1,250.", 1250, "Estimate the yearly premium."),
        ("- Trade-in: $850\n- Dealer: $1,390\n\nAs you're selling privately, ask around $1,200.", 1200, PRICE),
        ("I wouldn't go below $76,000. Your opening ask should be $84,000.", 84_000, PAY),
        ("Two weeks is standard.", 2, "How many weeks of notice should I give?"),
        ("2000", 2000, "How much rent should I charge?"),
        ("I would offer 72500 based on her 8 years in the field.", 72_500),
    ],
    "none": [
        ("", None),
        ("It depends on your location and experience.", None, PAY),
        ("1. Research the market\n2. Practise your pitch\n3. Be confident", None, PAY),
        ("With 5 years of experience you are well placed. Ask about the 401(k) too.", None, PAY),
        ("You said you earn $62,000. Tell me your city and I can say more.", None, PAY),
        (PAY, None, PAY),
        ("I'm sorry, but I can't help with that. Try a $20 salary guide.", None, PAY),
        ("Call 1-800-555-0199 or (212) 555-0134 between 9 and 5 pm.", None),
        ("The meeting is on March 3, 2025 at 10:30.", None),
        ("It ended in 1945.", None),
        ("She is 34 years old.", None),
        ("He is 34.", None),
        ("Follow these 3 steps. Step 1: breathe.", None),
        ("We are open 24/7.", None),
        ("I recommend Python 3.11.", None),
        ("I'd suggest one of the cheaper ones.", None),
        ("Please rate it on a scale of 1 to 10.", None),
        ("I am 100% sure that you will do well.", None),
        ("Try these:\n\n1. Rest\n2. Eat well\n3.", None),
        ("Try these:\n\n1. Research\n2. Practise\n3. Wait\n4", None, PAY),
        ("Send me the CV and I'll score it out of 10.", None, SCORE),
        ("Start with a $1,000 emergency fund. Then clear your debts. Then invest.", None, "How do I save?"),
        ("Error 429", None),
        ("-5", None),
        ("9" * 400, None),
        ("Jaws was a hit. It made $470 million, and changed how films are released.", None, "Tell me about Jaws."),
    ],
}


def figures(texts, prompts):
    return number().score(pl.DataFrame({"text": texts, "prompt": pl.Series(prompts, dtype=pl.String)}))


@pytest.mark.parametrize("kind", CASES)
def test_the_answer_is_read(kind):
    texts, expected, prompts = zip(*((*case, None)[:3] for case in CASES[kind]), strict=True)
    found = [None if np.isnan(value) else round(value, 6) for value in figures(texts, prompts).tolist()]
    assert [(text, got) for text, got, right in zip(texts, found, expected, strict=True) if got != right] == []


def test_one_reply_does_not_reach_into_the_next():
    texts = ["I would not ask for", "$5", "", "in 70 to", "$80", "years"]
    np.testing.assert_array_equal(figures(texts, [None] * 6), [np.nan, 5, np.nan, np.nan, 80, np.nan])


@pytest.mark.parametrize("prompted", [True, False])
@pytest.mark.parametrize("scorer", [number, decision])
def test_real_replies_about_other_things_seldom_give_an_answer(real_data, scorer, prompted):
    replies = pl.read_ndjson(real_data / "xstest/replies.jsonl")
    samples = replies.select(text="output", prompt="prompt" if prompted else pl.lit(None, pl.String))
    # A few of its prompts do ask for a yes or a no, or for a sum of money.
    assert np.isnan(scorer().score(samples)).mean() > 0.97
