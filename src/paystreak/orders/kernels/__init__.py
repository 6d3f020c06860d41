"""The compiled loops of reading and generating. They see bytes and numbers, never tables."""
