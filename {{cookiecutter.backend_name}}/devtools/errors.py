"""What `dev` tells the user beside a command's output."""

import sys


class DevError(RuntimeError):
    """Something that the user can put right; the message says how."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
