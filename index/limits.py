"""Every stated limit. `docs/commands.md` lists them for users."""

MEGAPIXELS = 120
UPLOAD_MEGABYTES = 50
PEOPLE_PER_SCENE = 500
TOP = 100_000
