"""Each game's rules: its score, lives and end, and how it is started. They agree with ale-py, quirks included."""
