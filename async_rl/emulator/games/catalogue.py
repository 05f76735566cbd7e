"""Every single-player game that ale-py ships, by its ROM's id."""

from async_rl.emulator.games import action, adventures, mazes, puzzles, shooters, sports
from async_rl.emulator.games.rules import Game

GAMES: dict[str, Game] = {
    name: value
    for genre in (action, adventures, mazes, puzzles, shooters, sports)
    for name, value in vars(genre).items()
    if isinstance(value, Game)
}
