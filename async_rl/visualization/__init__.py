"""Images for people: episodes on screen or video, and learning curves."""
