PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO_INDEX := mos-demo-index

.PHONY: help demo test chromium

help:
	@echo "make demo   install, index the sample footage and serve the search page"
	@echo "make test   install, then run lint, types and tests"

demo: $(VENV)/.installed
	$(BIN)/python -m index.build app/sample/gallery --index $(DEMO_INDEX)
	$(BIN)/python -m app --index $(DEMO_INDEX)

test: $(VENV)/.installed-dev chromium
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Each stamp is written last, so a step that was interrupted runs again.
$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "MoS Search needs Python 3.11 or newer, and $(PYTHON) is older or missing." \
			"Name another: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: $(VENV)/.created pyproject.toml requirements.txt
	$(BIN)/python -m pip install --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.created pyproject.toml requirements.txt
	$(BIN)/python -m pip install --disable-pip-version-check --editable '.[dev]'
	@touch $(VENV)/.installed $@

# Only the page's tests need a browser, so its absence does not stop the others.
chromium:
	@command -v chromium >/dev/null && exit 0; \
	if [ "$$(id -u)" = 0 ]; then as_root=""; else as_root="sudo -n"; fi; \
	if command -v apt-get >/dev/null && $$as_root true 2>/dev/null; then \
		echo "Installing Debian's chromium, for the page's tests."; \
		$$as_root apt-get update -qq; \
		$$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium; \
	fi; \
	command -v chromium >/dev/null || \
		echo "The page's tests need chromium on PATH. On Debian: sudo apt-get install chromium" >&2
