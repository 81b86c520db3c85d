"""The mask, which hides from a model which symbols it trades, when, and at what price."""
