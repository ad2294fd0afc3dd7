# A furnished room with little noise, such as a living room or a small office.
# Edit this file, or a copy of it, to describe your rig. docs/reference.md has every key.
character: quiet
audio:
  # Without names, the system's default devices are used. `prober devices` lists the names.
  # output: USB Audio
  # input: UMIK
  talker_channel: 0
  background_channel: 0     # 1 if a second loudspeaker plays the television
microphone:
  beside: subject           # loudspeaker, if it is the laptop's own microphone
  gap: 0.3m
  # dbfs_at_94_db_spl: -18  # without it, levels are labelled uncalibrated
talker_db_spl: 65
