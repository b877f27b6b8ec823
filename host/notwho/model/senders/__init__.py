"""The ways of telling the host, each as the twin of a role on the node. `table` picks one."""
