import pytest

from mockmodel.model import Model, load_model
from tests.model.helpers import random_weights


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def untrained():
    """It says random bytes, which is the worst that a user's own weights can do."""
    return Model(random_weights())
