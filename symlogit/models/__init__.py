"""What a model is, and the catalogue. Nothing here is derived by hand except claims to prove."""
