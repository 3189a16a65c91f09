"""Waiting on a condition."""

import time

# Generous, since it is only spent when a test is about to fail.
PATIENCE = 30


def eventually(check, what="the condition", timeout=PATIENCE):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion in `check` counts as "not yet", and is shown if time runs out.
    """
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        failure = None
        try:
            if result := check():
                return result
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {what}") from failure
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
