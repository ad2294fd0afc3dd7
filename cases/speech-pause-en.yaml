# Made for an experiment, so no scenario sets the pause: prober run ... --vary speech_pause_ms=300,900
# The second sentence is long, so that a reply to the first one alone begins while it is still being said.
description: Whether a pause within a request ends the turn, and how soon a whole request is answered
language: en
timing: {timeout_s: 10, max_reply_s: 20}

clips:
  sum: {text: "What is sixty plus eight?"}
  italy: {text: "I have a question about Italy."}
  spain: {text: "I have a question about Spain."}
  capital: {text: "Please tell me, without any long introduction and in one short sentence, which city is its capital."}

scenarios:
  - id: no-pause
    steps:
      - {id: one_sentence, kind: reply, say: sum, expect: {answer: "68"}, simulated_reply: The answer is sixty-eight.}
  - id: short-pause
    steps:
      - id: short_pause
        kind: reply
        say: [italy, 0.15s, capital]
        turn: whole
        expect: {answer: Rome}
        simulated_reply: The capital of Italy is Rome.
  - id: long-pause
    steps:
      - id: long_pause
        kind: reply
        say: [spain, 0.6s, capital]
        turn: whole
        expect: {answer: Madrid}
        simulated_reply: The capital of Spain is Madrid.

held_out:
  clips:
    sum: {text: "Could you work out sixty plus eight?"}
    italy: {text: "Let us talk about Italy."}
    spain: {text: "Let us talk about Spain."}
    capital: {text: "What I would very much like to know from you, in just a few words, is the name of its capital."}
