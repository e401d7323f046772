import pytest

from morphosphere.segmentation import train_model
from phantoms import cohort


@pytest.fixture(scope="session")
def trained():
    return train_model(cohort(), names={7: "Left head", 300: "tail_L"}, folds=2, samples=60_000)
