"""Reports: alarms, summaries and changes, which wait until the host has stored them."""
