# {wake} is the wake phrase of the subject's profile, or else the one below. The near misses are near "Hey Robby".
# This corpus only shows that the path works. For rates, give your own with --positives and --negatives.
description: Detection of the wake phrase in quiet and in noise, near misses, false accepts per hour, and barge-in
language: en
wake_phrase: Hey Robby
wake: false
enough: {utterances: 100, speakers: 10, hours: 2}
keep_audio: incidents
timing: {timeout_s: 8, quiet_s: 11, max_reply_s: 20}

speakers:
  low: {voice: en_US-john-medium, pitch_semitones: -4}
  high: {voice: en_GB-cori-high}
  middle: {voice: en_GB-cori-high, pitch_semitones: -4}

clips:
  time: {text: "{wake}, what time is it?"}
  there: {speaker: low, text: "{wake}, are you there?"}
  day: {speaker: high, text: "{wake}, what day is it today?"}
  hello: {speaker: middle, text: "{wake}, say hello to me."}
  positives: {each: [time, there, day, hello]}
  hobby: {text: "Hey, hobby gardeners, spring is here."}
  lobby: {speaker: high, text: "They lobby for it every year."}
  robin: {speaker: low, text: "Hey Robin, is dinner ready?"}
  mention: {speaker: middle, text: "I met Robby at the station."}
  near-misses: {each: [hobby, lobby, robin, mention]}
  story: {text: "{wake}, please tell me a long story about a lighthouse."}
  barge-in: {text: "{wake}, stop."}
  weather: {speaker: high, text: "Tomorrow starts cloudy in the north, with showers moving east by noon."}
  traffic: {speaker: high, text: "The harbour bridge reopens on Monday after three weeks of repairs."}
  chat: {speaker: low, text: "So I told him that we would probably be late, and he did not mind at all."}

backgrounds:
  negatives: {programme: [weather, traffic, chat], sounds: {music: -15}}
  noise: {clips: [weather, chat], sounds: {pink: -3}}

scenarios:
  # 11 s of quiet outlast the 10 s in which Robby, once woken, needs no wake phrase.
  - id: asleep
    settings: {wake_mode: on}
    steps:
      - {id: alive, kind: reply, say: time, chime_counts: true, note: Liveness only}
      - id: negatives
        needs: alive
        timing: {quiet_s: 3}
        kind: no_reply
        background: negatives
        background_db_spl: 60
        whole_background: true
        timeout_s: 60
        chime_counts: true
      - {id: near, kind: no_reply, say: near-misses, timeout_s: 5, needs: alive, chime_counts: true, group: near misses}

  - id: awake
    reset: false
    steps:
      - &wakes {id: quiet, kind: reply, say: positives, chime_counts: true, group: detected in quiet, note: Liveness only}
      - {<<: *wakes, id: noise, background: noise, snr_db: 10, group: detected in noise}
      - {for_each: {at: [2, 3]}, id: barge-in-at-$at, kind: stop, say: story, cue: barge-in, timing: {cue_after_s: $at, quiet_s: 3}, group: barge-in, note: Timing only}
