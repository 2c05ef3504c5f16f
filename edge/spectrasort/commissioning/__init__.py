"""What an integrator runs before a line sorts: the doctor's checks and trials, and installing the service."""
