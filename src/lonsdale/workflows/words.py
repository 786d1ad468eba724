"""Options that take several names."""

import re
from collections.abc import Iterable


def words_in(given: str | Iterable[str]) -> list[str]:
    """Separated by commas, semicolons or spaces, in one text or several."""
    return re.findall(r"[^\s,;]+", given if isinstance(given, str) else " ".join(given))
