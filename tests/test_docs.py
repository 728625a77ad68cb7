import re
import runpy

from examples import ROOT

from sedstudy.config.space_file import shipped_spaces
from sedstudy.metrics.names import METRICS

PAGES = [ROOT / "README.md", ROOT / "cluster/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_option_reference_is_current():
    assert (ROOT / "docs/options.md").read_text("utf-8") == runpy.run_path(
        str(ROOT / "docs/write_options.py")
    )["page"]()


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def test_every_link_leads_to_a_file():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", prose_of(page))
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_every_link_to_a_section_finds_its_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", prose_of(page)):
            assert anchor in anchors(page.parent / link if link else page), page.name


def test_every_metric_and_shipped_space_is_documented():
    metrics, studies = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("metrics.md", "studies.md")
    )
    assert [name for name in METRICS if f"`{name.removesuffix('_micro')}`" not in metrics] == []
    assert [name for name in shipped_spaces() if f"`{name}`" not in studies] == []
