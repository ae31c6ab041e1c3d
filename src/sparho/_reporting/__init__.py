"""What a fitted model shows: tables, summaries, plots and exports."""
