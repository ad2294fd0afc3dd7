description: The basics of any English assistant, with a timer that must really ring
language: en
timing: {timeout_s: 10, max_reply_s: 20}

clips:
  there: {text: "Hello, can you hear me?"}
  sum: {text: "What is sixty plus eight?"}
  capital: {text: "Which city is the capital of Italy?"}
  follow-up: {text: "And which is that of Spain?"}
  story: {text: "Please tell me a long story about a lighthouse."}
  stop: {text: "Stop."}
  timer: {text: "Please start a timer for two minutes."}

scenarios:
  - id: core
    steps:
      - {id: liveness, kind: reply, say: there, note: Liveness only, simulated_reply: "Yes, I can hear you well."}
      - {id: arithmetic, kind: reply, say: sum, expect: {answer: "68"}, simulated_reply: The answer is sixty-eight.}
      - {id: capital, kind: reply, say: capital, expect: {answer: Rome}, simulated_reply: The capital of Italy is Rome.}
      - id: context
        kind: reply
        say: follow-up
        needs: capital
        expect: {answer: Madrid}
        simulated_reply: The capital of Spain is Madrid.
      - {id: barge-in, kind: stop, say: story, cue: stop, note: Timing only}
      # One Stop may fall into a pause, where it shows nothing by itself.
      - {id: later-stop, kind: stop, say: story, cue: stop, timing: {cue_after_s: 3.3}, note: Timing only}
      - {id: silence, kind: no_reply, timeout_s: 20}
      - {id: timer, kind: reply, say: timer, expect: {responds: true}, effect: {sound_at_s: 120, within_s: 15}, simulated_reply: Your timer is running.}

quick:
  clips:
    timer: {text: "Please start a timer for thirty seconds."}
  steps:
    - {id: silence, kind: no_reply, timeout_s: 8}
    - {id: timer, kind: reply, say: timer, expect: {responds: true}, effect: {sound_at_s: 30, within_s: 10}, simulated_reply: Your timer is running.}
