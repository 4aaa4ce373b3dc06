"""The names of the files in a scorecard's folder."""

INDEX, REPORT, SPLIT = "scorecard.json", "report.html", "split.json"


def identified_file(stem: str) -> str:
    return f"identified/{stem}.json"


def logs_file(stem: str) -> str:
    return f"logs/{stem}.npz"


def curves_file(stem: str) -> str:
    return f"curves/{stem}_curves.json"


def history_file(stem: str) -> str:
    return f"rounds/{stem}_history.json"


def round_file(stem: str, sha256: str) -> str:
    return f"rounds/{stem}_{sha256[:12]}.json"
