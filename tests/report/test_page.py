from udgcli.report.toolkit.page import Page


def test_commands_are_set_as_code_and_the_users_text_stays_as_it_is():
    sentence = "The model's column '`age` <b>' moved. Run `udg check <file>`, or set `leaf_rows: 5`."
    html = Page("model", [], ["Headline", sentence], [], []).html()
    assert "&#39;`age` &lt;b&gt;&#39;" in html
    assert "<code>udg check &lt;file&gt;</code>" in html
    assert "<code>leaf_rows: 5</code>" in html
