import io
from functools import partial

import pandas as pd
import plotly.graph_objects as go
import pytest
from views_support import undefined_in

from smootherlab import claims
from smootherlab.assets import ROOT
from smootherlab.claims.claim import Claim
from smootherlab.cli import main


def test_a_verdict_follows_from_the_cases():
    verdicts = [Claim("", "", "", cases).verdict for cases in ([1, 1], [1, 0], [0, 0], [])]
    assert verdicts == ["holds", "partly holds", "fails", "fails"]


@pytest.mark.slow
def test_the_command_measures_every_claim_that_the_manual_lists(tmp_path, monkeypatch):
    blocks, whole = [], partial(claims.reproduce, share=0.02)

    def few_prompts(**options):
        table, found = whole(**options)
        blocks.extend(found)
        return table, found

    monkeypatch.setattr(claims, "reproduce", few_prompts)
    assert main(["reproduce", "--out", str(tmp_path)]) == 0
    table = pd.read_csv(io.BytesIO((tmp_path / "claims.csv").read_bytes())).set_index("Claim")
    manual, page = (
        path.read_text(encoding="utf-8")
        for path in (ROOT / "docs" / "claims.md", tmp_path / "report.html")
    )
    assert all(claim in manual for claim in table.index)
    assert table.Verdict["One attention layer takes one gradient step"] == "holds"
    assert table.Verdict["A deep model's J gives back its training prior"] == "holds"
    assert table.Verdict["A deep model does exact Bayesian inference"] == "fails"
    assert not undefined_in(" ".join(table.Measured))
    figures = [go.Figure(block.to_dict()) for block in blocks if isinstance(block, go.Figure)]
    assert page.count('class="plotly-graph-div"') == len(figures) > 15
    assert "<script src" not in page


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["reproduce", "--out", str(tmp_path / "file")]) == 2
    assert capsys.readouterr().err.startswith("smootherlab: Cannot write in")
