"""What an operator feels: latency, a second worker, restarts, and a job at rest."""
