"""From grey pixels to scored boxes: pyramid, bands, look-ups, scan and merge."""
