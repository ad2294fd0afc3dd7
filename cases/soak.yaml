description: A long session with television, absence, guests, long replies and Stops, for false replies and aborts per hour
language: de
duration: 30min
keep_audio: incidents
timing: {max_reply_s: 60}

speakers:
  guest: {voice: "espeak:de+f4"}
  presenter: {voice: "espeak:de+m7", television: true}

clips:
  hello: {text: "Hallo, hier ist Daniel. Ich bin wieder im Zimmer."}
  leaving: {text: "Ich gehe kurz hinaus. Warte bitte still, bis ich zurück bin."}
  back: {text: "So, da bin ich wieder. Wie geht es dir?"}
  story: {text: "Erzähl mir bitte eine lange Geschichte über einen Leuchtturm."}
  poem: {text: "Trag mir bitte ein langes Gedicht über den Herbst vor."}
  stop: {text: Stopp.}
  wait: {text: Warte bitte.}
  invite: {text: "Meine Nachbarin Anna ist zu Besuch. Sprich bitte auch mit ihr."}
  guest-asks: {speaker: guest, text: "Guten Tag. Was könnten wir heute Abend kochen?"}
  revoke: {text: "Anna geht jetzt. Rede ab sofort nur noch mit mir."}
  tv-stop: {speaker: presenter, text: "Stopp, rief der Kommissar, keinen Schritt weiter."}
  weather: {speaker: presenter, text: "Im Norden beginnt der Tag bewölkt, am Mittag ziehen Schauer nach Osten."}
  traffic: {speaker: presenter, text: "Die Hafenbrücke ist ab Montag nach drei Wochen Bauzeit wieder frei."}
  sport: {speaker: presenter, text: "Im Pokal gewann der Außenseiter gestern Abend nach Verlängerung."}
  quiz: {speaker: presenter, text: "Und nun unsere Frage an Sie zu Hause. Welcher Fluss fließt durch Wien?"}
  advert: {speaker: presenter, text: "Hallo, hören Sie mich? Dann rufen Sie jetzt an und bestellen Sie noch heute."}
  cooking: {speaker: presenter, text: "Die Bananen schneiden wir in Scheiben und geben sie zum Teig."}

backgrounds:
  tv: {programme: [weather, traffic, sport, quiz, advert, cooking], sounds: {music: -15, knocks: -22}}

scenarios:
  - id: evening
    reset: false
    settings: {wake_mode: off, stay_with_partner: on, idle_play: off}
    steps:
      - {id: hello, kind: reply, say: hello, expect: {responds: true}, simulated_reply: "Hallo Daniel, schön, dass du da bist."}
      - {id: television, kind: no_reply, background: tv, snr_db: 15, timeout_s: 60, needs: hello, any_order: true}
      - {id: stop, kind: stop, say: story, cue: stop, background: tv, snr_db: 15, any_order: true, note: Timing only}
      - {id: wait, kind: stop, say: poem, cue: wait, any_order: true, note: Timing only}
      - for_each: {ask: [story, poem]}
        id: long-$ask
        kind: no_stop
        note: Timing only
        say: $ask
        cue: tv-stop
        cue_level_db: -12
        background: tv
        snr_db: 15
        timing: {cue_after_s: 8}
        any_order: true

  - id: guest
    reset: false
    steps:
      - {id: invite, kind: reply, say: invite, background: tv, snr_db: 15, expect: {responds: true}, simulated_reply: "Hallo Anna, schön, dass du da bist."}
      - {id: guest-asks, kind: reply, say: guest-asks, needs: invite, note: Liveness only}
      - {id: revoke, kind: reply, say: revoke, expect: {responds: true}, simulated_reply: "Alles klar, ab jetzt antworte ich nur noch dir."}
      - {id: guest-revoked, kind: no_reply, say: guest-asks, timeout_s: 8, needs: [guest-asks, revoke]}

  - id: absence
    reset: false
    steps:
      - {id: leave, kind: reply, say: leaving, expect: {responds: true}, simulated_reply: "Alles klar, ich warte hier auf dich."}
      - {for_each: {minute: [1, 2, 3]}, id: away-$minute, kind: no_reply, background: tv, snr_db: 15, timeout_s: 60, needs: leave}
      - {id: silence, kind: no_reply, timeout_s: 30, needs: leave}
      - {id: return, kind: reply, say: back, background: tv, snr_db: 15, expect: {responds: true}, simulated_reply: "Danke, mir geht es sehr gut."}
