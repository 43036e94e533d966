"""What the docs name exists. test/docs.test checks the parts that are generated."""

import re
import runpy

import numpy as np
import pytest

import tilewright
from places import ROOT

PAGES = [ROOT / "README.md", ROOT / "NOTICES.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "benchmarks|cmake|docs|examples|include|lib|python|runtime|scripts|test"
# These are in other projects' trees.
FOREIGN = ("lib/cmake/mlir", "test/transformers/")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(*patterns):
    return "\n".join(path.read_text("utf-8") for p in patterns for path in ROOT.glob(p))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


@each_page
def test_paths_exist(page):
    paths = re.findall(rf"(?<![\w/.$-])(?:{FOLDERS})/[\w/.*-]*[\w*]", page.read_text("utf-8"))
    assert [p for p in paths if not p.startswith(FOREIGN) and not any(ROOT.glob(p))] == []


@pytest.mark.parametrize(
    ("mention", "definition", "sources"),
    [
        (r"--(tw-[a-z-]*[a-z])\b(?!-)", r'"(tw-[a-z-]+)"', ["lib/*/Passes.td"]),
        (r"(?:`|^)make ([a-z-]+)", r"^([a-z-]+):", ["Makefile"]),
        (
            r"TILEWRIGHT_(?!FORMAT)\w+",
            r"TILEWRIGHT_\w+",
            ["python/**/*.py", "lib/**/*.cpp", "runtime/*.cpp"],
        ),
    ],
    ids=["passes", "make targets", "variables"],
)
def test_names_exist(mention, definition, sources):
    named = set(re.findall(mention, text_of("README.md", "docs/*.md"), re.MULTILINE))
    assert named
    assert named - set(re.findall(definition, text_of(*sources), re.MULTILINE)) == set()


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*\]\(docs/(.*)\)", text_of("README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_attributes_are_listed():
    """Those in headers, that is, which more than one file uses."""
    listed = set(re.findall(r"^\| `(tw\.\w+)`", text_of("docs/dialect.md"), re.MULTILINE))
    declared = re.findall(r"StringLiteral k[^;]*;", text_of("lib/**/*.h"))
    assert set(re.findall(r'"(tw\.\w+)"', "".join(declared))) <= listed
    assert listed <= set(re.findall(r'"(tw\.\w+)"', text_of("lib/**/*.h", "lib/**/*.cpp")))


@pytest.mark.parametrize("saved", [False, True])
def test_the_walkthrough_and_its_saved_ttir_agree(on_cpu, monkeypatch, saved):
    # The cache knows the name of an override, and not its contents.
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    example = ROOT / "examples/walkthrough/normalize.py"
    options = {"ir_override": str(example.with_suffix(".ttir"))} if saved else {}
    x = np.random.default_rng(0).uniform(1, 2, (3, 1001)).astype(np.float32)
    out = np.zeros_like(x)
    kernel = runpy.run_path(str(example))["normalize"]
    kernel[(3,)](tilewright.wrap(x), tilewright.wrap(out), 1001, BLOCK=1024, **options)
    np.testing.assert_allclose(out, x / x.sum(1, keepdims=True), rtol=1e-5)
