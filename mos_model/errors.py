"""The one exception that stands for a user's mistake or a bad input."""


class MosError(Exception):
    """A problem that the user can fix. Its message is one line that says what to do."""


NO_GPU = "No usable CUDA GPU was found. Use --device cpu or auto, or install NVIDIA's driver."


def check_format(what: object, found: int, newest: int) -> None:
    if found > newest:
        raise MosError(f"{what} is of format {found}, and this release reads up to {newest}. Upgrade MoS Search.")
