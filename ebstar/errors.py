"""Expected errors. Each message names the cause, the place and the remedy."""


class EbstarError(Exception):
    """A check or a run failed. The command line exits with 1."""

    exit_code = 1


class InputError(EbstarError, ValueError):
    """A wrong call or unreadable input. The command line exits with 2."""

    exit_code = 2


class MissingDataError(EbstarError):
    """The warehouse lacks what was asked for. The message gives the command that would supply it."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
