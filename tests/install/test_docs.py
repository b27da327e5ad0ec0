"""The examples in the docs work as they stand."""

import re

import pytest

from tests.install.test_plugin import pytest_in
from tests.support.machine import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(language):
    found = [(page, text) for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]
    return [pytest.param(text, id=page.stem) for page, text in found]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_scenarios_pass(run, tmp_path, text):
    (tmp_path / "example.yaml").write_text(text)
    assert run(tmp_path / "example.yaml").problems == []


@pytest.mark.parametrize("text", blocks("python"))
def test_tests_pass(tmp_path, text):
    (tmp_path / "test_example.py").write_text(text)
    assert "1 passed" in pytest_in(tmp_path).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
