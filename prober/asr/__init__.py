"""Speech recognition. Each recogniser is one module here, with the functions of `recogniser.Recogniser`."""
