"""SQL's scalar functions and operators. Importing a module here registers its rules."""

from mrfast.sql.functions import dates, general, numbers, strings
from mrfast.sql.functions.rules import RULES

__all__ = ["RULES", "dates", "general", "numbers", "strings"]
