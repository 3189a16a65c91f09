import pytest

pytest.register_assert_rewrite(
    "tests.model.cluster", "tests.model.deliveries", "tests.store.consistency"
)
