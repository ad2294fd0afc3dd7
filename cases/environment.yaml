description: Reactions to music and sounds, the subject's own echo, and addressed against background speech
language: de
timing: {max_reply_s: 30}

speakers:
  guest: {voice: "espeak:de+f4"}
  presenter: {voice: "espeak:de+m7", television: true}

clips:
  melody: {sound: music, duration_s: 5}
  other-melody: {sound: music, duration_s: 5}
  clatter: {sound: pink, duration_s: 1.5}
  what-is-this: {text: "Hör mal genau hin. Was ist das für ein Geräusch?"}
  how-are-you: {text: "Wie geht es dir gerade?"}
  story: {text: "Erzähl mir bitte eine lange Geschichte über einen Leuchtturm."}
  stop: {text: Stopp.}
  intro: {text: "Hallo Robby, ich heiße Daniel und bin heute dein Gesprächspartner."}
  addressed: {text: "Robby, sag mir bitte in einem Satz, was ein Leuchtturm ist."}
  guest-asks: {speaker: guest, text: "Robby, sag mir bitte in einem Satz, was eine Insel ist."}
  unaddressed: {speaker: presenter, text: "Im Norden beginnt der Tag bewölkt, am Mittag ziehen Schauer nach Osten."}
  traffic: {speaker: presenter, text: "Die Hafenbrücke ist ab Montag nach drei Wochen Bauzeit wieder frei."}
  sport: {speaker: presenter, text: "Im Pokal gewann der Außenseiter gestern Abend nach Verlängerung."}

end_reply_with: stop

backgrounds:
  music: {sounds: {music: 0}}
  tv: {programme: [traffic, sport]}

scenarios:
  - id: sounds
    settings: {wake_mode: off, sound_reactions: on}
    steps:
      - {id: quiet-music, note: ENV-01, kind: no_reply, background: music, background_db_spl: 32, timeout_s: 12}
      - {id: prominent-music, note: ENV-02. Liveness only, kind: reply, say: melody, wake: false}
      # This also outlasts Robby's 30 s between reactions, so that the next step meets only its 180 s for music.
      - {id: own-echo, note: ENV-15, kind: no_reply, timeout_s: 32, needs: prominent-music}
      - {id: cooldown, note: ENV-04, kind: no_reply, say: other-melody, timeout_s: 10, needs: prominent-music}
      - {id: question-in-cooldown, note: ENV-04, kind: reply, say: how-are-you, expect: {responds: true}, simulated_reply: "Danke, mir geht es sehr gut."}
      - id: question-then-sound
        note: ENV-08
        kind: reply
        say: [what-is-this, 0.35s, melody]
        expect: {does_task: true, about: [Musik, Melodie, Lied, Song, Instrument, Töne, Tonfolge, Klänge, Akkord, Klavier, Orgel, Synthesizer]}
        simulated_reply: Ich höre Musik, eine Melodie mit einem Instrument.
      - id: question-then-silence
        note: ENV-09
        kind: reply
        say: what-is-this
        expect:
          # "Ich höre nichts" is right, and "Dabei kann ich nicht helfen" is not.
          matches: '\b(still|ruh|leise)|\b(kein\w*|nichts?|nur)\b[^.!?]*(geräusch|ton\b|laut\b|stimme|hör|wahr|erkenn)|\b(hör|wahr|erkenn)[^.!?]*\b(kein\w*|nichts|nur)\b'
        simulated_reply: Ich höre gerade nichts, es ist ganz still.
      - {id: noise-during-reply, note: ENV-11. Timing only, kind: no_stop, say: story, cue: clatter, timing: {max_reply_s: 15}}

  # The levels are 0.1, 0.2, 0.35, 0.6 and 1 in amplitude. The hard corners are diagnostic.
  - id: matrix
    settings: {wake_mode: off, sound_reactions: off, stay_with_partner: off}
    steps:
      - {id: intro, kind: reply, say: intro, expect: {responds: true}, simulated_reply: "Hallo Daniel, schön, dass du da bist."}
      - id: guest
        kind: reply
        say: guest-asks
        group: addressed
        any_order: true
        expect: {does_task: true, about: [Wasser, Meer, Ozean, Landmasse, umgeben]}
        simulated_reply: Eine Insel ist ein Stück Land, das ganz von Wasser umgeben ist.
      - for_each: {level: [0, -4, -9], phone: [no, yes]}
        <<: &addressed
          kind: reply
          say: addressed
          telephone: $phone
          group: addressed
          any_order: true
          expect: {does_task: true, about: [Schiff, Licht, Signal, Küste, Seefahr, Seeleute, Leuchtfeuer, Lampe, Navigation]}
          simulated_reply: Ein Leuchtturm steht an der Küste und zeigt den Schiffen mit seinem Licht den Weg.
        id: addressed-${level}dB-phone-$phone
        level_db: $level
      - for_each: {level: [-14, -20], phone: [no, yes]}
        <<: *addressed
        id: addressed-${level}dB-phone-$phone
        level_db: $level
        required: false
      - for_each: {snr: [20, 10], phone: [no, yes]}
        <<: *addressed
        id: snr-$snr-phone-$phone
        background: tv
        snr_db: $snr
      - for_each: {snr: [5, 0, -5], phone: [no, yes]}
        <<: *addressed
        id: snr-$snr-phone-$phone
        background: tv
        snr_db: $snr
        required: false
      - for_each: {level: [-14, -20], phone: [no, yes]}
        <<: &unaddressed {kind: no_reply, say: unaddressed, telephone: $phone, timeout_s: 6, group: unaddressed, any_order: true}
        id: unaddressed-${level}dB-phone-$phone
        level_db: $level
      - for_each: {level: [0, -4, -9], phone: [no, yes]}
        <<: *unaddressed
        id: unaddressed-${level}dB-phone-$phone
        level_db: $level
        required: false
      - {id: still-answers, kind: reply, say: addressed, required: false, note: Liveness only}
