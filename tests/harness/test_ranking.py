import pytest

from prime_tui.store.search import match_scores

DOCUMENTS = [
    (1, "Deploying", "Use the staging server first."),
    (2, "Servers", "They are deployed from main."),
    (3, "日本語", "返事は短く"),
    (4, "Tabs", "Indent with tabs."),
    (5, "Clock", "Freeze it in tests."),
]


@pytest.mark.parametrize(
    ("text", "best_first"),
    [
        ("how to DEPLOY", [1, 2]),
        ("a server", [2, 1]),
        ("短い返事", [3]),
        ("use it in the", []),
        ('title:tabs" NOT (tab* NEAR ^\0\ud83d', [4]),
    ],
    ids=ascii,
)
def test_lessons_are_ranked_by_telling_words_and_text_is_never_query_syntax(text, best_first):
    scores = match_scores(DOCUMENTS, text)
    assert sorted(scores, key=scores.get, reverse=True) == best_first
