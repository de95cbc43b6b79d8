"""pipelines/learning-curves.py, which runs the slides' experiment through the elements."""

from pathlib import Path

import harness
from matplotlib.image import imread


def test_it_prints_the_figures_and_draws_every_curve():
    picture = harness.AWKWARD_NAME + ".png"
    lines = harness.script("learning-curves.py", picture, 25).splitlines()[2:]
    rows = {name: [float(cell) for cell in cells] for name, *cells in map(str.split, lines)}
    assert list(rows) == ["RLS", "S-RLS", "l0-RLS", "DS-S-RLS", "DS-l0-RLS", "prune"]
    for name, (fixed, drifting, _, _, later) in rows.items():
        assert -20 < fixed < drifting < -18.3, name
        assert 3.5 < later < 5 if name.startswith("DS-") else later == 100, name
    assert rows["prune"][2] < rows["S-RLS"][2] - 5 < rows["RLS"][2] - 7

    pixels = (imread(picture)[:, :, :3] * 255).round()
    for colour in ("0072b2", "e69f00", "56b4e9", "cc79a7", "009e73"):
        assert (pixels == list(bytes.fromhex(colour))).all(axis=2).sum() > 200, colour


def test_bad_arguments_are_named():
    for arguments, cause in ((["curves.txt"], "must end in"), (["no/curves.png"], "no folder"),
                             (["curves.png", "0"], "RUNS")):
        assert cause in harness.script("learning-curves.py", *arguments, fails=True)
    assert not list(Path().iterdir())


harness.main(globals())
