"""Scores that roll over to zero, which ale-py reports as a huge negative reward."""

import numpy as np

# What each counter rolls over at, as ale-py reads it. None of these games can lose half as much in any other way.
# Left out are games that ale-py corrects, games that stop counting, and games that cannot score so much.
MODULI: dict[str, int] = {
    game: modulus
    for modulus, games in {
        100: "flag_capture",
        256: "entombed",
        10_000: "frogger keystone_kapers king_kong tutankham",
        60_000: "laser_gates",  # its top byte counts in binary, so ale-py reads 100,000 after 159,999
        100_000: "carnival mr_do turmoil",
        200_000: "wizard_of_wor",
        1_000_000: """
            air_raid alien amidar asterix atlantis2 bank_heist battle_zone berzerk crossbow defender demon_attack
            donkey_kong elevator_action et frostbite gopher gravitar jamesbond kangaroo koolaid krull
            lost_luggage mario_bros montezuma_revenge ms_pacman name_this_game pacman phoenix pooyan qbert riverraid
            road_runner sir_lancelot star_gunner time_pilot trondead up_n_down venture video_pinball yars_revenge
            zaxxon
        """,
        10_000_000: "solaris",
        100_000_000: "atlantis",
    }.items()
    for game in games.split()
}


def without_rollover(game: str, rewards: np.ndarray) -> np.ndarray:
    """One step's rewards for a batch of consoles, as if the score had more digits. `rewards` is left as it is."""
    modulus = MODULI.get(game)
    if modulus is None or rewards.min(initial=0) >= -modulus // 2:
        return rewards
    return np.where(rewards < -modulus // 2, rewards + modulus, rewards)
