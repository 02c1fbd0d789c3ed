"""Every stated limit. `docs/commands.md` lists them for users."""

from mos_model.errors import MosError

MEGAPIXELS = 120
UPLOAD_MEGABYTES = 50
PEOPLE_PER_SCENE = 500
DECODER_PATIENCE_S = 60
TOP = 100_000
MIN_HEIGHT_PX = 8
CASE_NAME_LENGTH = 120
REASON_LENGTH = 500
ACCOUNT_NAME_LENGTH = 64
SHORTEST_PASSWORD = 10
LONGEST_PASSWORD = 256
LOGIN_HOURS = 12
FAILURES_PER_NAME = 5
FAILURES_PER_ADDRESS = 20
FAILURE_MINUTES = 5


def check_top(top: int) -> None:
    if not 1 <= top <= TOP:
        raise MosError(f"--top must be from 1 to the limit of {TOP}.")
