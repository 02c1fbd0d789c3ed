"""Adaptation to a site with no labels and no source data. `run.adapt_to_site` joins the parts."""
