"""Getting reports and alarms to the owner: the outbox, Telegram, and what is worth telling."""
