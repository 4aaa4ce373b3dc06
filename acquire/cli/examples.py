"""The example that ends each command's help."""

_ARGUMENTS = {
    "record": "--duration-s 10 --out evidence --name bench",
    "swing": "--can-id 21 --dry-run",
    "tape": "--can-id 14 --speed fast --dry-run",
    "hardstop": "--can-id 1 --dry-run",
    "gravity": "--can-id 21 --dry-run",
    "campaign": "characterise --can-id 14 --out evidence --dry-run",
    "identify": "--can-id 21 --out knee --dry-run --fast",
    "stop": "--port /dev/fdcanusb",
    "bind": "--can-id 14",
    "watch": "--can-id 14",
    "move": "--can-id 14 --by-rad 0.3 --dry-run",
    "home": "--can-id 1 --dry-run",
    "stations": "--stations stations",
    "inventory": "--dry-run",
    "doctor": "--can-id 14",
    "sim": "--stations stations",
    "import": "monday.csv --name knee --out logs",
    "runs": "evidence --can-id 14",
    "verify": "evidence",
    "floor": "evidence",
    "plot": "evidence --out plots",
    "export": "evidence --format mcap --out exported",
    "recover": "evidence",
    "scorecard": "--evidence evidence --out scorecard",
    "apply": "leg.xml --joint knee=can21.json --out leg_twin.xml",
    "calibrate": "robot.xml chirp.csv --held-out trot.csv",
    "duty": "can14.json trot.csv --supply-v 22 --minutes 30",
    "tags": "--evidence evidence --out tags",
}
_OF_A_MOTION = "--can-id 14 --dry-run"


def example(name: str) -> str:
    return f"acquire {name} {_ARGUMENTS.get(name, _OF_A_MOTION)}"
