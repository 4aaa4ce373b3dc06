"""A table with a column for each of several stations, headed by its name or its id."""

import re
from dataclasses import dataclass

from acquire.plan.station import Station
from acquire.plan.tables.headings import ROLES, UNITS, parse_heading


def column_of(station: Station) -> str:
    """The value of --position-column that asks for this station's own."""
    return f"can{station.can_id}"


@dataclass(frozen=True)
class Owner:
    name: str
    can_id: int

    def headings(self, texts: list[str], time_column: str | None) -> list[str]:
        """Its own without its name, as a table for it alone would have them. Those of the others are empty."""
        return [text if _is_time(text, time_column) else self._own(text) for text in texts]

    def _own(self, text: str) -> str:
        name = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", self.name))) or re.escape(self.name)
        rest, count = re.subn(
            rf"(?i)(?<![^\W_])({name}|((can|id)[\W_]*)?0*{self.can_id})(?![^\W_])", " ", text, count=1
        )
        heading = parse_heading(rest)
        if not count or not set(heading.name) <= ROLES:
            return ""
        if heading.quantity:
            return rest.strip("_ ")
        quantity = next((it for it in ("velocity", "feedforward") if heading.unit in UNITS[it]), "position")
        return "" if quantity == "feedforward" else f"{quantity} {rest}".strip("_ ")


def _is_time(text: str, time_column: str | None) -> bool:
    return text == time_column or parse_heading(text).quantity == "time"
