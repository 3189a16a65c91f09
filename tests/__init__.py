"""The test suite. `tests.harness` and `conftest.py` hold what its folders share."""
