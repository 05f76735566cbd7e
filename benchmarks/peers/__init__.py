"""Other libraries, each timed by a script that runs in a virtual environment of its own."""
