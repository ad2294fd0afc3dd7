"""Signal processing on recordings. Nothing here touches a device.

Signals are mono at 16 kHz unless a name says otherwise, and times are seconds.
"""
