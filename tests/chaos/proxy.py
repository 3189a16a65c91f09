"""A relay whose connections can be cut."""

from tests.harness.relay import Relay


class Proxy(Relay):
    """A `Relay` that `cut` takes down. It also cuts itself at a reply if `cut_when()` is true."""

    def __init__(self, upstream, delay_ms=0):
        super().__init__(upstream, delay_ms)
        self.mend()

    def cut(self):
        """Ends every connection, and each new one until `mend`."""
        self.is_cut = True
        self.hang_up()

    def mend(self):
        self.is_cut, self.cut_when = False, lambda: False

    def admits_connection(self):
        return not self.is_cut

    def on_reply(self):
        if self.cut_when():
            self.cut()
