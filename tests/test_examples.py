"""Each example runs without a warning, and shows what it claims to."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name):
        """The example's output, as a dict of its lines of the form `label: value`."""
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"), run_name="__main__")
        return dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines() if ": " in line)

    return run


def test_gene_selection(run):
    shown = run("gene_selection")
    assert {f"gene_{j}" for j in range(4)} <= set(shown["Selected in half of the bootstrap fits"].split())
    assert float(shown["Accuracy on held-out patients"]) > 0.8


def test_prognostic_signature(run):
    plt.switch_backend("agg")
    shown = run("prognostic_signature")
    plt.close("all")
    assert set(shown["Strongest"].split()) == {"age", *(f"gene_{j}" for j in range(4))}
    assert float(shown["Concordance on held-out patients"]) > 0.7
    low, medium, high = map(float, shown["Survival at five years, from low risk to high"].split())
    assert low > medium > high and Path("survival_curves.png").exists()


def test_claims(run):
    errors = {key: float(value[:-1]) for key, value in run("claims").items() if key.startswith("Mean error")}
    flat = errors.pop("Mean error of one price for all")
    assert len(errors) == 2 and max(errors.values()) < flat / 4


def test_text_classification(run):
    shown = run("text_classification")
    assert "matrix" in shown["linear algebra"]
    assert float(shown["Accuracy on held-out documents"]) > 0.85


def test_feature_blocks(run):
    shown = run("feature_blocks")
    assert float(shown["Test error with one for each kind"]) < 0.7 * float(
        shown["Test error with one penalty"]
    )


def test_custom_criterion(run):
    shown = run("custom_criterion")
    assert float(shown["Cost reached"]) <= 1.001 * float(shown["Best cost on a grid of 100"])
