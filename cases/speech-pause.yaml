# The second sentence is long, so that a reply to the first one alone begins while it is still being said.
description: Whether a pause between two sentences ends the turn, at three settings of Robby's speech pause
language: de
timing: {max_reply_s: 30}

clips:
  france: {text: "Es geht um das Land Frankreich."}
  italy: {text: "Es geht um das Land Italien."}
  germany: {text: "Es geht um das Land Deutschland."}
  capital: {text: "Nenne mir bitte ohne lange Vorrede und in einem einzigen kurzen Satz die Hauptstadt von genau diesem Land."}
  question: {text: "Wie geht es dir heute?"}
  second-question: {text: "Außerdem wüsste ich gern von dir was man an einem verregneten Nachmittag zu Hause unternehmen kann."}

backgrounds:
  noise: {sounds: {white: 0, hum: -3}}

scenarios:
  - id: pause-400
    settings: {wake_mode: off, speech_pause_ms: 400}
    steps:
      - id: two_sentences
        kind: reply
        say: [france, 0.12s, capital]
        turn: whole
        expect: {answer: Paris}
        simulated_reply: Die Hauptstadt von Frankreich ist Paris.
      - id: two_sentences_with_noise
        kind: reply
        say: [italy, 0.12s, capital]
        turn: whole
        background: noise
        snr_db: 18
        expect: {answer: Rom}
        simulated_reply: Die Hauptstadt von Italien ist Rom.
      - {id: noise_only, kind: no_reply, background: noise, snr_db: 18, timeout_s: 10}

  - id: pause-1000
    reset: false
    settings: {speech_pause_ms: 1000}
    steps:
      - id: longer_setting_holds
        kind: reply
        say: [germany, 0.5s, capital]
        turn: whole
        background: noise
        snr_db: 18
        expect: {answer: Berlin}
        simulated_reply: Die Hauptstadt von Deutschland ist Berlin.

  - id: pause-300
    reset: false
    settings: {speech_pause_ms: 300}
    steps:
      - {id: two_separate_turns, kind: reply, say: [question, 1.2s, second-question], turn: split, timing: {quiet_s: 6}, note: Timing only}
      - {id: short_separate_turns, kind: reply, say: [question, 0.6s, second-question], turn: split, timing: {quiet_s: 6}, note: Timing only}
