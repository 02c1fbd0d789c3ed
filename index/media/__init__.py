"""The one loader of pictures and recordings, for the gallery, the query and training."""
