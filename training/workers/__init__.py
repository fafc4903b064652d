"""Running independent jobs in this process, in local ones, or on a Ray cluster."""
