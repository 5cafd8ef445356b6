"""From stored shots to boards and statistics. All of it works offline."""
