import numpy as np
import pytest
from held_out import classes
from numpy.testing import assert_allclose

from fastsvm import SVC


def gram(name, X):
    products = X @ X.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return {
        "plain": np.exp(-0.3 * distances),
        "underflows float32": np.exp(-30 * distances),
        "all but constant": np.exp(-1e-8 * distances),
        "overflows float32": 1e60 * np.exp(-0.3 * distances),
        "low rank": products + 1e4,
        "indefinite": np.tanh(products),
        "no diagonal": -distances,
    }[name]


@pytest.mark.parametrize("share", [1, 0.65])  # of the rows that train
@pytest.mark.parametrize(
    ("name", "C"),
    [
        ("plain", 10),
        ("underflows float32", 10),
        ("all but constant", 1e8),
        ("overflows float32", 1e-59),
        ("low rank", 100),
        ("indefinite", 1),
        ("no diagonal", 1),
    ],
)
def test_a_fit_on_a_stored_matrix_meets_the_kkt_conditions(name, C, share):
    X, y = classes(900, 2)
    K, weight = gram(name, X), 1.0 * (np.arange(900) < share * 900)
    model = SVC(kernel="precomputed", C=C).fit(K, y, weight)
    signs, beta = 2.0 * y - 1, np.zeros(900)
    beta[model.support_] = model.dual_coef_[0]
    residual, upper = signs - K @ beta, np.maximum(signs, 0) * C * weight
    lower = upper - C * weight
    assert residual[beta < upper].max() - residual[beta > lower].min() <= 1.001e-3
    assert_allclose(beta.sum() / C, 0, atol=1e-9)
