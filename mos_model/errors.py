"""The one exception that stands for a user's mistake or a bad input."""


class MosError(Exception):
    """A problem that the user can fix. Its message is one line that says what to do."""
