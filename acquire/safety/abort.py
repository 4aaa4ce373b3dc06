"""Why a run ends early."""


class Abort(Exception):
    """`reason` is one of the words that evidence stores; `detail` says it to a person."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
        self.can_id: int | None = None  # Of several axes, the one that caused it.


def internal_error(error: BaseException) -> Abort:
    return Abort("error", f"{type(error).__name__}: {error}")
