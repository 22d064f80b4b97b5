from tests.helpers import ENVIRONMENT, shell, udg, write_table
from udgcli.settings.methods import METHODS
from udgcli.settings.preset_files import preset_summaries
from udgcli.stages.workspace import view_summaries


def test_list_gives_each_choice_one_line():
    first_words = [line.split()[0] for line in udg("list").splitlines() if line.strip()]
    assert [word for word in first_words if word[0].islower()] == [*METHODS, *preset_summaries(), *view_summaries()]


def test_the_count_table_shows_names_as_text_with_their_slugs():
    source = write_table("table.csv", sites=["[red]a", "b"], labels=["<b>x</b>", "[/y]"])
    lines = [line.split() for line in udg("prepare-data", dataset="table", source=source).splitlines()]
    assert ["domain", "slug", "(for", "targets)", "<b>x</b>", "[/y]", "total"] in lines
    assert ["[red]a", "red_a", "20", "20", "40"] in lines


def test_a_name_that_the_terminal_cannot_show_is_spelt_out():
    write_table("table.csv", sites=["東京", "b"])
    command = "udg", "prepare-data", "-S", "dataset=table", "-S", "source=table.csv"
    assert "\\u6771\\u4eac" in shell(*command, env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"})
