import pytest

pytest.register_assert_rewrite(
    "tests.model.actions",
    "tests.model.cluster",
    "tests.model.generator_checks",
    "tests.model.invariants",
    "tests.model.deliveries",
    "tests.store.consistency",
)
