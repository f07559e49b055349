"""Why a model found what it found: the evidence, and a picture of it."""
