"""The one error that Lonsdale raises for something that the user can put right."""


class LonsdaleError(Exception):
    """Its message names the file or option at fault, and the cause."""
