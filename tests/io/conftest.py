import pytest
from sklearn.utils import check_random_state


@pytest.fixture(autouse=True)
def _repeatable_draws():
    """Seeds the generator behind random_state=None, however deep a wrapper holds the model."""
    check_random_state(None).seed(0)
