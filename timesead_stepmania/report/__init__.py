"""Statistics, figures, the HTML page and exports."""
