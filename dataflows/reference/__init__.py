"""Describes the job file from its models, for editors and for the manual. Jobs never import it."""
