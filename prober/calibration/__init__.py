"""From test noise to a calibration, and from a calibration to the playback gains of a step."""
