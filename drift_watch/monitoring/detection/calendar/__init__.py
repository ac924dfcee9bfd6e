"""What the calendar explains: weekdays, holidays, documented patterns and late rows."""
