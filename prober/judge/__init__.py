"""From a measured take to an outcome: transcription, checks on the words, and the verdict."""
