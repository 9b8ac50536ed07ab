"""Running specs in worker processes, on this machine or on a cluster."""
