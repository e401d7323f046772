"""What an analysis builds its sections of a report from."""
