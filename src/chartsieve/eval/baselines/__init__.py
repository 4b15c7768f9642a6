"""The defenses that ours is compared with. Each is our rendering of a published method, in our own words."""
