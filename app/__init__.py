"""The search page. It shows what `index` answers, and holds no search logic."""
