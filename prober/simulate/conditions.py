"""Named conditions of a simulated rig: good gear in a steady room, and the ordinary ones."""

from dataclasses import dataclass, replace

from prober.simulate import company
from prober.simulate.delay import Link
from prober.simulate.loudspeaker import Compressor
from prober.simulate.world import Scene


@dataclass(frozen=True)
class Condition:
    """Flaws of the gear and changes of the room. All but the last field are those of `Scene`."""

    compressor: Compressor | None = None
    mute_under_dbfs: float | None = None
    link: Link | None = None
    warmer_k: float = 0.0
    moved_share: float = 0.0
    walker_share: float = 0.0
    has_company: bool = False  # a television and a person, from the end of the calibration on

    def at_calibration(self, scene: Scene) -> Scene:
        """Returns `scene` with this gear, before the room has changed."""
        return replace(
            scene, compressor=self.compressor, mute_under_dbfs=self.mute_under_dbfs, link=self.link
        )

    def at_run(self, scene: Scene) -> Scene:
        """Returns `scene` with this gear, after the room has changed."""
        if self.has_company:
            scene = replace(scene, elsewhere=company.television(), person=company.remarks())
        return replace(
            self.at_calibration(scene),
            warmer_k=self.warmer_k,
            moved_share=self.moved_share,
            walker_share=self.walker_share,
        )


# None of these settings was fitted to a real device.
_WARMER_K = 3.0  # a heated room between morning and evening
_MOVED_SHARE = 0.1  # the reflections then differ from the calibrated ones by -10 dB
_WALKER_SHARE = 0.05  # a body of about 1 m², against the 20 m² that absorb sound in a living room
_COMPRESSOR = Compressor(crossovers_hz=(400.0, 2500.0))  # woofer, middle and treble, as in a laptop
_MUTE_UNDER_DBFS = -55.0  # between a marker and a prompt; amplifiers mute under -90 to -42 dBFS
# The rate strays by up to 400 ppm, and a jump is about one Bluetooth frame.
_LINK = Link(wander_ms=1.0, jump_ms=4.0)

GOOD = "good"
CONDITIONS = {
    GOOD: Condition(),
    "warmer": Condition(warmer_k=_WARMER_K),
    "moved": Condition(moved_share=_MOVED_SHARE),
    "walker": Condition(walker_share=_WALKER_SHARE),
    "compressor": Condition(compressor=_COMPRESSOR),
    "muting": Condition(mute_under_dbfs=_MUTE_UNDER_DBFS),
    "unsteady-delay": Condition(link=_LINK),
    "combined": Condition(
        _COMPRESSOR, _MUTE_UNDER_DBFS, _LINK, _WARMER_K, _MOVED_SHARE, _WALKER_SHARE
    ),
    "company": Condition(has_company=True),
}
