from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from support import G
from support.estimators import every_model, generate_data, make

from sparho import LassoHO, plot_coefficients, plot_path, plot_search

pytestmark = pytest.mark.filterwarnings("error")
pyplot.switch_backend("agg")


@pytest.fixture
def ax():
    return Figure().subplots()


def find_line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def test_the_search_shows_each_loss_its_slope_and_the_choice(ax):
    model = LassoHO().fit(*G(60, 12, 0))
    assert plot_search(model, ax=ax) is ax and ax.get_xscale() == "log"
    table = pd.DataFrame(model.cv_results_).sort_values("chosen", kind="stable")
    table = table.drop_duplicates("alpha", keep="last").sort_values("alpha", ascending=False)
    np.testing.assert_allclose(find_line(ax, "mean").get_xydata(), table[["alpha", "mean_loss"]])
    x, y = (np.reshape(values, (-1, 3))[:, :2] for values in find_line(ax, "slope").get_data())
    np.testing.assert_allclose((np.diff(y) / np.diff(np.log(x)))[:, 0], table.slope, atol=1e-9)
    assert find_line(ax, "least loss").get_xdata()[0] == model.alpha_
    np.testing.assert_allclose(
        np.array(ax.collections[0].get_segments())[:, 1, 1], table.mean_loss + table.std_error
    )
    exact = LassoHO(rule="1se").fit(*G(60, 12, 0)).alpha_
    assert find_line(ax, "one standard").get_xdata()[0] == pytest.approx(exact, rel=0.2)


def test_the_curve_of_a_path_has_its_counts_and_both_choices(ax):
    path = LassoHO().path(*G(60, 12, 0))
    plot_search(path, ax=ax).figure.draw_without_rendering()
    np.testing.assert_allclose(find_line(ax, "mean").get_data(), [path.alphas, path.mean_loss])
    assert [find_line(ax, name).get_xdata()[0] for name in ("least", "one")] == [
        path.alpha_min,
        path.alpha_1se,
    ]
    top, counts = ax.child_axes[0], dict(zip(path.alphas, path.n_selected, strict=True))
    assert [int(label.get_text()) for label in top.get_xticklabels()] == [counts[a] for a in top.get_xticks()]
    assert ax.xaxis_inverted()


@every_model
def test_a_path_names_its_largest_lines(ax, name):
    X, y = generate_data(name)
    path = make(name).path(X, y, 20)
    plot_path(path, ax=ax, top=3).figure.draw_without_rendering()
    assert {text.get_text() for text in ax.texts} == set(path.model().coef_table()["feature"][:3])
    for text in ax.texts:
        j = int(text.get_text()[1:])
        assert abs(text.xy[1]) == pytest.approx(np.linalg.norm(path.coefs[-1][..., j]) * X[:, j].std())


def test_the_names_of_a_crowded_path_stay_apart_and_inside_the_figure():
    X, y = G(200, 100, 0, k=100)
    ax = plot_path(LassoHO().path(pd.DataFrame(X).add_prefix(r"$\bad{ $" + "long " * 20), y, 20), top=30)
    ax.figure.canvas.draw()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert all(low.y1 <= high.y0 for low, high in pairwise(boxes))
    assert max(box.x1 for box in boxes) <= ax.figure.bbox.x1
    pyplot.close(ax.figure)


@pytest.mark.parametrize(("name", "options"), [("net", {}), ("lasso", {"alpha_by": np.arange(8) // 4})])
def test_several_hyperparameters_are_shown_by_iteration(ax, name, options):
    model = make(name, **options).fit(*generate_data(name))
    plot_search(model, ax=ax)
    assert ax.get_xlabel() == "iteration" and len(find_line(ax, "mean").get_xdata()) == model.n_iter_


@every_model
def test_coefficients_are_drawn_largest_first(ax, name):
    X, y = generate_data(name)
    model = make(name).fit(X, y)
    assert plot_coefficients(model, ax=ax, top=2) is ax
    coef = np.atleast_2d(model.coef_) * X.std(axis=0)
    largest = np.argsort(-np.linalg.norm(coef, axis=0))[:2]
    assert [label.get_text() for label in ax.get_yticklabels()] == [f"x{j}" for j in largest]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], coef[:, largest].ravel())


def test_long_names_and_dollars_are_drawn_as_text_inside_the_figure():
    X, y = generate_data("multinomial", p=3)
    frame = pd.DataFrame(X, columns=[r"$\bad{ $", "a$b", "long " * 40])
    model = make("multinomial", l1_ratio=0).fit(frame, np.array(["$_$", "_b", "c"])[y])
    ax = plot_coefficients(model)
    ax.figure.canvas.draw()
    assert r"$\bad{ $" in [label.get_text() for label in ax.get_yticklabels()]
    assert min(label.get_window_extent().x0 for label in ax.get_yticklabels()) >= 0
    assert len(ax.get_legend().get_texts()) == 3
    pyplot.close(ax.figure)


@pytest.mark.parametrize("plot", [plot_search, plot_coefficients])
def test_one_target_of_many_and_an_empty_model(ax, plot):
    X, y = G(40, 6, 0)
    model = LassoHO().fit(X, np.column_stack([y, np.ones(40)]))
    plot(model, ax=ax, target=1).figure.draw_without_rendering()
    assert not ax.patches and ax.get_title() in ("LassoHO", "0 of 6 features selected")
    with pytest.raises(NotFittedError):
        plot(LassoHO())
    with pytest.raises(TypeError, match=r"model\[-1\]"):
        plot(make_pipeline(model))
