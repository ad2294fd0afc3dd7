"""Signal processing on recordings. Nothing here touches a device.

Signals are mono floats at 16 kHz with full scale at 1, unless a name or a type says otherwise.
Times are seconds. The *echo* is the prober's playback as the microphone hears it, and the
*residual* is the recording less the estimated echo.
"""
