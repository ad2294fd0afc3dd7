"""The parts that hold a sound device: they calibrate, play the steps, and hand their takes on."""
