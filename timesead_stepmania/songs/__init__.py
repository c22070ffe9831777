"""Find songs, and read their tags, timing and audio. Nothing here imports torch or TimeSeAD."""
