"""What the manual points to exists."""

import re

import pytest

from drift_watch_tests.cli.test_options import COMMANDS
from drift_watch_tests.manual.pages import PAGES, ROOT, text_of


def prose_of(file):
    return re.sub(r"^```.*?^```", "", file.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_in(file):
    headings = re.findall(r"^#+ (.*)", prose_of(file), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose_of(PAGES[name]))
    assert [link for link in links if not leads_somewhere(PAGES[name], link)] == []


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if f"docs/{name}.md" not in text_of("README")] == ["README"]


def test_the_reference_has_every_command_and_the_manual_no_option_that_is_gone():
    reference = " ".join(re.findall(r"^\| (`.*?) \| ", text_of("commands"), re.MULTILINE))
    assert {word for name in COMMANDS for word in name.split()} <= set(
        re.findall(r"[\w-]+", reference)
    )
    options = {name for command in COMMANDS.values() for p in command.params for name in p.opts}
    quoted = re.findall(r"`(?:drift-watch [^`]*?)?(--[a-z-]+)", "".join(map(text_of, PAGES)))
    of_dbt = {"--full-refresh", "--target", "--profile", "--profiles-dir", "--defer", "--vars"}
    assert set(quoted) - options <= {"--help", *of_dbt}


def test_each_fault_in_the_table_names_a_test_that_exists():
    named = re.findall(r"`([\w/]+\.py)`: `(test_\w+)", text_of("faults"))
    assert len(named) == text_of("faults").count("\n| ") - 1
    for file, test in named:
        assert f"def {test}" in (ROOT / "drift_watch_tests" / file).read_text("utf-8")
