"""From test noise to a calibration, and from a calibration to the gains that give a step its levels."""
