"""The report: its sections as plain data, and the template that lays them out."""
