"""Speech recognition. Each recogniser is a module that implements `recogniser.Recogniser`."""
