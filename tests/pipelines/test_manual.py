"""Runs the ```sh blocks of the manual: page by page, in order, each page in an empty folder."""

import re
from functools import partial
from pathlib import Path

import harness

PAGES = sorted([*harness.CHECKOUT.glob("README.md"), *harness.CHECKOUT.glob("docs/*.md"),
                *harness.CHECKOUT.glob("pipelines/*.md")])
# gst-launch reports these without failing.
COMPLAINT = re.compile(r"WARNING|CRITICAL")


def blocks_of(page):
    return re.findall(r"^ *```sh\n(.*?)^ *```$", page.read_text(encoding="utf-8"), re.M | re.S)


def run_page(page):
    for folder in ("pipelines", "tests"):
        Path(folder).symlink_to(harness.CHECKOUT / folder)
    commands = "".join(blocks_of(page))
    assert "tests/run.sh" not in commands, "the tests cannot run themselves; use a console block"
    output = harness.run("bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1\n{commands}")
    assert not COMPLAINT.search(output), output
    empty = [path for path in Path().iterdir() if path.is_file() and path.stat().st_size == 0]
    assert not empty, f"nothing was written to {empty}"


def test_links_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
        for target in re.findall(r"\]\((?![a-z]+:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


page_tests = {f"test_{page.relative_to(harness.CHECKOUT)}": partial(run_page, page)
              for page in PAGES if blocks_of(page)}
harness.main({**globals(), **page_tests})
