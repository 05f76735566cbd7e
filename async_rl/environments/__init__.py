"""Atari games and Gymnasium environments, behind the one interface that learners use."""
