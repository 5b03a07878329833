import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVCCV, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")


@parametrize_with_checks(
    [
        SVCCV([1, 2**15], [0.01, 0.5]),
        SVRCV([1, 10], [0.1], [0.01, 0.5]),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
