"""The loops that keep time: the dispatcher and the sender."""
