"""The gains of a plan's steps, through a calibration."""

from prober.measure.gains import Bed, Gains, Mix, Voiced
from prober.results.plan import PlannedStep
from prober.stimulus.fixtures import Fixtures


def step_mix(gains: Gains, fixtures: Fixtures, planned: PlannedStep) -> Mix:
    step, prompt, cue, bed = planned.step, None, None, None
    if step.prompt and not step.live:
        prompt = Voiced(fixtures.clips[step.prompt], planned.prompt_db_spl, planned.channel)
    if step.cue:
        cue = Voiced(fixtures.clips[step.cue], planned.talker_db_spl + step.cue_level_db, planned.cue_channel)
    if loop := fixtures.backgrounds.get(step.background or ""):
        db_spl = step.background_db_spl or planned.prompt_db_spl - (step.snr_db or 0)
        bed = Bed(loop, planned.background_offset, db_spl, under_prompt=step.snr_db is not None)
    return gains.mix(f"Step '{planned.key}'", prompt, cue, bed)
