"""The sensors and the schedule that start our runs."""
