"""What a fit shows and writes: its leaderboard, tables, report and config."""
