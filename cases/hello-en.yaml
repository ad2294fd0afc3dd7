description: One question in English, to see that the room and the assistant work
language: en
timing: {timeout_s: 10, max_reply_s: 20}

clips:
  there: {text: "Hello, can you hear me?"}

scenarios:
  - id: hello
    reset: false
    steps:
      - {id: liveness, kind: reply, say: there, note: Liveness only, simulated_reply: "Yes, I can hear you well."}
