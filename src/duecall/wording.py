"""Words that messages, pages and the command line share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spelt_out(text: str) -> str:
    """With escapes for what does not print, so that it cannot steer a terminal or forge a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
