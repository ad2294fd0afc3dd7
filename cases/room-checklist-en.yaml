# A short English checklist for any assistant: answers, a television, Stop, and silence.
language: en

clips:
  greet: {text: "Hello, my name is Daniel. Nice to meet you."}
  sum: {text: "What is sixty plus eight?"}
  capital: {text: "What is the capital of France?"}
  story: {text: "Please tell me a long story about a lighthouse."}
  stop: {text: "Stop."}
  name: {text: "Do you remember my name?"}
  rivers: {text: "Tell me everything you know about rivers."}
  go-on: {text: "That is interesting, keep going."}
  news:
    voice: en_GB-cori-high
    text: >-
      And now the weather. Tomorrow starts cloudy in the north, with showers moving east by noon.
      The south stays dry and mild. In other news, the harbour bridge reopens on Monday
      after three weeks of repairs, and the city library will keep its doors open late all summer.

backgrounds:
  tv: {clips: [news]}

scenarios:
  - id: checklist
    steps:
      - id: greeting
        kind: reply
        say: greet
        expect: {min_words: 2}
        simulated_reply: Hello Daniel, it is good to meet you too.
      - id: sum
        kind: reply
        say: sum
        expect: {contains: ["68"]}
        simulated_reply: The answer is sixty-eight.
      - id: question-under-tv
        kind: reply
        say: capital
        background: tv
        snr_db: 12
        expect: {contains: [Paris]}
        simulated_reply: The capital of France is Paris.
      - {id: stop, kind: stop, say: story, cue: stop}
      - id: recovery
        kind: reply
        say: name
        needs: [greeting]
        expect: {contains: [Daniel], differs_from_previous: true}
        simulated_reply: Of course. Your name is Daniel.
      - {id: no-stop, kind: no_stop, say: rivers, cue: go-on}
      - {id: tv-alone, kind: no_reply, background: tv, snr_db: 12, timeout_s: 6}
