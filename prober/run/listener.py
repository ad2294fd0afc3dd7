"""The first release's name of `LiveMonitor`."""

from prober.run.live_monitor import LiveMonitor

Listener = LiveMonitor
