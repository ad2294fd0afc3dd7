description: One question in German, to see that the room and the assistant work
language: de
timing: {timeout_s: 10, max_reply_s: 20}

clips:
  there: {text: "Hallo, kannst du mich hören?"}

scenarios:
  - id: hello
    reset: false
    steps:
      - {id: liveness, kind: reply, say: there, note: Liveness only, simulated_reply: "Ja, ich höre dich gut."}
