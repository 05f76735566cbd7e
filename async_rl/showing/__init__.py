"""Pictures for people: games on screen or video, and learning curves."""
