"""From stored shots to boards and statistics. It works offline, and leaves the wording to `qhw.report`."""
