"""Steps and Relay runs from many clients, under seeded kills and beside a hostile user: `bin/soak`."""
