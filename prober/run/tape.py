"""The first release's name of `StreamScheduler`."""

from prober.run.stream_scheduler import StreamScheduler

Tape = StreamScheduler
