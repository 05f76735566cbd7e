"""Learning: the learner loop, update rules, exploration and buffers."""
