"""The dashboard, its JSON routes and the metrics."""
