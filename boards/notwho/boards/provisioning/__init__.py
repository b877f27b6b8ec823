"""Making a site: its keys, the host's folder, and a folder for each node."""
